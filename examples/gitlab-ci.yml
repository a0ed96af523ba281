# Reviews each merge request with aq. Copy this job into .gitlab-ci.yml, and set these CI/CD variables:
#
#   AQ_RELEASE         the folder of one of aq's releases, which ends in /releases/download/vX.Y.Z
#   GITLAB_TOKEN       a project access token with the `api` scope and the Developer role
#   ANTHROPIC_API_KEY  or another engine's variables
#
# Nothing here runs the merge request's code. Keep it that way: add no build step, and no --run-checks.
aq-review:
  image: buildpack-deps:bookworm-scm
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # One at a time, so that two pushes do not post the same comment.
  resource_group: aq-review-$CI_MERGE_REQUEST_IID
  # The project's own `before_script` would run its code.
  inherit:
    default: false
  variables:
    GIT_DEPTH: 0
  before_script:
    - curl --fail --silent --show-error --location --output /tmp/install-aq.sh "$AQ_RELEASE/install.sh"
    - AQ_INSTALL_DIR=/usr/local/bin sh /tmp/install-aq.sh
  script:
    - |
      # A fork's pipeline has no secrets, and gets the built-in checks.
      if [ "$CI_PROJECT_ID" != "$CI_MERGE_REQUEST_PROJECT_ID" ]; then export AQ_ENGINE="${AQ_ENGINE:-offline}"; fi
      base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
      aq review --mode branch --base "$base" --no-checks --post gitlab --format gitlab --output aq-code-quality.json
  artifacts:
    when: always
    reports:
      codequality: aq-code-quality.json
