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
      - Which model to use: choosing.md
      - Data sources: data-sources.md
      - Inventories: inventories.md
      - Trained models: models.md
      - Evaluation: evaluation.md
      - Study: study.md
      - The report and the viewer: report.md
      - Classes, places, zones and the sheet: products.md
      - Summaries: summaries.md
      - Pipelines: pipelines.md
      - Publishing: publishing.md
      - Operations: operations.md
  - Reference:
      - Pretrained model: pretrained.md
      - Morphometric method: methods.md
      - Runout: runout.md
      - Water and void fill: water.md
      - Terrain variables: variables.md
      - Output format: output.md
      - Python API: api.md
      - Architecture: architecture.md
  - Evidence:
      - Validation: validation.md
      - Benchmarks: benchmarks.md
