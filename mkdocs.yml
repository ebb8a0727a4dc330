site_name: lsscloud
theme:
  name: mkdocs
  highlightjs: false
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Using:
      - Data sources: data-sources.md
      - Inventories and evaluation: evaluation.md
      - Trained models: models.md
      - Study: study.md
      - Classes, report, summaries and export: products.md
      - Pipelines: pipelines.md
      - Operations: operations.md
  - Reference:
      - Morphometric method: methods.md
      - Terrain variables: variables.md
      - Output format: output.md
      - Python API: api.md
      - Architecture: architecture.md
  - Evidence:
      - Validation: validation.md
      - Benchmarks: benchmarks.md
