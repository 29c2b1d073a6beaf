site_name: biasvar
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            members_order: source
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
markdown_extensions: [tables, pymdownx.superfences, pymdownx.highlight]
nav:
  - index.md
  - tutorial.md
  - imbalanced.md
  - forecasting.md
  - ideas.md
  - Studies: [studies.md, metrics.md, time.md, remedies.md, method.md, models.md, inputs.md, reports.md]
  - Command line: [commands.md, tables.md]
  - Networks: [own-training.md, logs.md, networks.md, width.md, mc-dropout.md, probes.md]
  - Speed: [speed.md, scale.md, mlxtend.md]
  - Reference: [api.md, architecture.md]
