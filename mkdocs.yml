site_name: Vernal
site_description: Models that return distributions, on JAX, Equinox and Optax.
use_directory_urls: false # So that the site can be read from disk.
exclude_docs: /tools/*.py
hooks: [docs/tools/pages.py, docs/tools/reference.py]
watch: [README.md, examples]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Getting started:
      - tutorial.md
      - examples.md
      - jax.md
      - coming-from.md
  - Recipes:
      - recipes/categorical-and-missing-data.md
      - recipes/weights-exposure-censoring.md
      - recipes/zero-inflated-and-ordinal.md
      - recipes/small-data.md
      - recipes/forecasting.md
      - recipes/bayesian-optimization.md
      - recipes/serving.md
      - recipes/experiment-tracking.md
      - recipes/mixed-precision.md
      - recipes/numpyro.md
      - recipes/custom-family.md
      - recipes/custom-constraint.md
      - recipes/custom-bijector.md
  - Models:
      - estimators.md
      - tables.md
      - modules.md
      - flows.md
      - forecasting.md
      - posterior.md
  - Training:
      - training.md
      - objectives.md
      - optimizers.md
      - metrics.md
      - checkpoints.md
      - latency.md
      - scale.md
      - transforms.md
  - Distributions:
      - distributions.md
      - families.md
      - methods.md
      - shapes.md
      - compounds.md
      - joint.md
      - sampling.md
      - stats.md
      - extending.md
      - testing.md
  - Reference:
      - benchmarks.md
      - speed.md
      - architecture.md
  - API:
      - api.md
      - api/vernal.md
      - api/vernal.distributions.md
      - api/vernal.bijectors.md
      - api/vernal.constraints.md
      - api/vernal.stats.md
      - api/vernal.interop.md
      - api/vernal.nn.md
      - api/vernal.data.md
      - api/vernal.estimators.md
      - api/vernal.objectives.md
      - api/vernal.metrics.md
      - api/vernal.plot.md
      - api/vernal.lax.md
      - api/vernal.overrides.md
      - api/vernal.testing.md
not_in_nav: /examples/*

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal, accent: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal, accent: teal }
extra_css: [tools/manual.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/tools/docstrings.py]
            docstring_options: { warn_missing_types: false }
            docstring_section_style: list
            line_length: 80
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
