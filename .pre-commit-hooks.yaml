# Reviews exactly what is about to be committed, with the `aq` on PATH. `args` go to `aq review`.
- id: aq-review
  name: aq review
  description: Review the staged change
  language: system
  entry: aq review --mode staged --no-checks
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
