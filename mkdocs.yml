site_name: manyarms
site_description: Linear, continuous-armed and dueling bandits, simulated and live
use_directory_urls: false
hooks: [docs/hooks.py]
extra_css: [docs/site.css]
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

validation:
  nav: { omitted_files: warn }
  links: { absolute_links: warn, anchors: warn, unrecognized_links: warn }

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/docstrings.py]
            docstring_options: { warn_missing_types: false }
            docstring_section_style: list
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_source: false

# Paths start from the top of the repository: see docs/hooks.py.
nav:
  - Home: README.md
  - docs/install.md
  - Tutorials:
      - docs/tutorials/paper.md
      - docs/tutorials/reduction.md
      - docs/tutorials/tuning.md
      - docs/tutorials/preference.md
      - docs/tutorials/prompt.md
      - docs/tutorials/ab-test.md
      - docs/tutorials/offer.md
  - Live studies:
      - docs/studies.md
      - docs/verdicts.md
      - docs/mishaps.md
      - docs/defaults.md
      - docs/contexts.md
      - docs/ranking.md
      - docs/best-item.md
      - docs/preferences.md
      - docs/serving.md
      - docs/storage.md
      - docs/files.md
      - docs/optuna.md
  - Simulation:
      - docs/choosing.md
      - docs/simulation.md
      - docs/experiments.md
      - docs/finite.md
      - docs/linear.md
      - docs/reduction.md
      - docs/continuous.md
      - docs/dueling.md
      - docs/extending.md
  - Measurements: []
  - API reference:
      - docs/api/index.md
      - docs/api/finite.md
      - docs/api/linear.md
      - docs/api/continuous.md
      - docs/api/dueling.md
  - More:
      - docs/glossary.md
      - docs/architecture.md
      - CHANGELOG.md
