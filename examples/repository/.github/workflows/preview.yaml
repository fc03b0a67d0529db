name: Preview

# Not pull_request_target, which would show your fleet to anyone who can open a pull request.
on: pull_request

permissions: {}

concurrency:
  group: preview-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  preview:
    # A pull request from a fork gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          # The preview compares this commit with the one that was last applied.
          fetch-depth: 0
          persist-credentials: false

      # The pull request's files are rendered in a container, which has no token for GitHub.
      - name: Ask the fleet
        env:
          CONFIG: ${{ secrets.SPOKEWORK_PREVIEWER }}
          IMAGE: ${{ vars.SPOKEWORK_IMAGE }}
        run: |
          (umask 077 && printenv CONFIG > "$RUNNER_TEMP/config.yaml")
          # Status 1 means that something would change. Add --allow-repository for each remote chart or base.
          docker run --rm --user "$(id -u)" --workdir /repository \
            --volume "$PWD:/repository:ro" --volume "$RUNNER_TEMP/config.yaml:/config.yaml:ro" \
            --env SPOKEWORK_CONFIG=/config.yaml "$IMAGE" \
            diff -f fleet --applyset prod --prune --restricted -o markdown > "$RUNNER_TEMP/comment.md" || true
          rm "$RUNNER_TEMP/config.yaml"
          # Broken input gives no comment, and fails the check. A cluster that is offline is named in the comment.
          if [ ! -s "$RUNNER_TEMP/comment.md" ]; then
            echo "There is no Spokework preview of this commit. The workflow's log says why." > "$RUNNER_TEMP/comment.md"
            exit 1
          fi

      - name: Post the comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --edit-last --create-if-none --body-file "$RUNNER_TEMP/comment.md"
