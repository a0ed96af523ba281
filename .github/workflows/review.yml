# Reviews each pull request with aq. Copy this file, and set the repository variable AQ_GIT_URL to where aq's
# source is. With the secret ANTHROPIC_API_KEY a model reads the change; without it, as for a fork, the
# built-in checks run alone and say so.
#
# Nothing here runs the pull request's code. Keep it that way: add no build step, and no --run-checks.
name: Review
on: pull_request

permissions:
  contents: read
  security-events: write

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      # Before the checkout, whose .cargo/config.toml or rust-toolchain.toml could otherwise name a program.
      - name: Install aq
        env:
          AQ_GIT_URL: ${{ vars.AQ_GIT_URL }}
        run: cargo install --locked --git "${AQ_GIT_URL:?set the repository variable AQ_GIT_URL}" aq-cli

      # HEAD is GitHub's trial merge. Its first parent is the base branch, which the rules are read from.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false

      - name: Review
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          if [ -n "$ANTHROPIC_API_KEY" ]; then engine=anthropic; else engine=offline; fi
          aq review --commit HEAD --engine "$engine" --no-checks --format sarif --output "$RUNNER_TEMP/aq.sarif"

      - name: Show the findings on the pull request
        if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/aq.sarif
          category: aq
