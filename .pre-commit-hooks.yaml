# Reviews exactly what is about to be committed, with the `aq` on PATH. `args` go to `aq review`.
- id: aq-review
  name: aq review
  description: Review the staged change
  language: system
  entry: >-
    bash -o pipefail -c
    'git diff-index --cached --patch --find-renames --function-context
    "$(git rev-parse --quiet --verify HEAD || git hash-object -t tree /dev/null)"
    | aq review --diff - --no-checks "$@"' aq
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
