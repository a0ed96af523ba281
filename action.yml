name: aq review
description: Reviews a pull request and comments on its lines, without running any of its code
branding: { icon: check-circle, color: green }

inputs:
  token:
    description: The token that posts the review. It needs `pull-requests` write
    default: ${{ github.token }}
  args:
    description: More arguments for `aq review`, separated by spaces, such as `--max-priority P2`
    default: ""

runs:
  using: composite
  steps:
    - name: Download aq
      id: download
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        AQ_REPOSITORY: ${{ github.action_repository }}
        AQ_REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/.github/action/download"'

    - name: Look for an earlier build
      id: cache
      if: steps.download.outputs.build-key
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/aq/bin
        key: ${{ steps.download.outputs.build-key }}

    # In the action's own folder, where no .cargo/config.toml of the pull request's can name a program.
    - name: Build aq
      if: steps.download.outputs.build-key && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        rustup toolchain install stable --profile minimal
        cargo +stable install --locked --path crates/aq-cli --root "$RUNNER_TEMP/aq"

    # At once, since a cache's own step saves nothing after a review that fails.
    - name: Keep the build
      if: steps.download.outputs.build-key && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/aq/bin
        key: ${{ steps.download.outputs.build-key }}

    # HEAD is GitHub's trial merge. Its first parent is the base branch, which the rules are read from.
    - name: Check out the pull request
      if: github.event_name == 'pull_request'
      uses: actions/checkout@v5
      with:
        path: aq-pull-request
        fetch-depth: 2
        persist-credentials: false

    # A push only fills the cache, which the pull requests into its branch can then read.
    - name: Review
      if: github.event_name != 'push'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        AQ_ARGS: ${{ inputs.args }}
        AQ_CAN_POST: ${{ github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]' }}
      run: '"$GITHUB_ACTION_PATH/.github/action/review"'
