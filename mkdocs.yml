site_name: nonparam
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            members_order: source
validation:
  anchors: warn
nav:
  - index.md
  - from-r.md
  - Every fit:
      - formulas.md
      - results.md
      - reports.md
      - saving.md
  - Kinds of data:
      - splines.md
      - local-regression.md
      - additive-models.md
      - families.md
      - random-effects.md
      - dependent-rows.md
      - survival.md
      - location-scale.md
      - quantiles.md
      - densities.md
      - bandwidths.md
      - classifiers.md
  - With other tools:
      - reading-files.md
      - scikit-learn.md
      - dask.md
  - Reference:
      - api.md
      - methods.md
      - performance.md
      - benchmarks.md
      - limits.md
      - architecture.md
