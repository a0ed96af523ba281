# Reviews aq's own pull requests. docs/pull-requests.md has the workflow for other projects.
#
# Nothing here runs the pull request's code. Keep it that way: add no build step, and no --run-checks.
name: Review
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: review-${{ github.ref }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      # The action as the base has it, since the pull request's own copy is its code.
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: aq
          persist-credentials: false
      - uses: ./aq
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
