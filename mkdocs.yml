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
  - tutorial.md
  - data.md
  - models.md
  - inference.md
  - tables.md
  - latent.md
  - categories.md
  - series.md
  - pictures.md
  - messages.md
  - recipes.md
  - switching.md
  - cli.md
  - api.md
  - limits.md
  - coverage.md
  - performance.md
  - architecture.md
