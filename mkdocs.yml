site_name: likelier
site_description: Likelihood inference from a one-line model, with no starting values.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
extra_css: [style.css]
nav:
  - index.md
  - Start:
      - tutorial.md
      - recipes.md
      - switching.md
  - Write a model:
      - data.md
      - models.md
      - latent.md
      - categories.md
      - series.md
  - Use a fit:
      - inference.md
      - tables.md
      - pictures.md
      - power.md
      - messages.md
  - Reference:
      - cli.md
      - api.md
      - limits.md
      - coverage.md
      - performance.md
      - architecture.md
