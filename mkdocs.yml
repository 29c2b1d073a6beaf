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
validation: {anchors: warn}
nav:
  - index.md
  - tutorial.md
  - metrics.md
  - time.md
  - My network: [Your own training: own-training.md, networks.md, mc-dropout.md]
  - probes.md
  - Reference: [reports.md, remedies.md, studies.md, inputs.md, commands.md, tables.md, speed.md, api.md]
  - Background: [ideas.md, method.md, mlxtend.md, architecture.md]
