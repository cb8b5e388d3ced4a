# Checks every pull request, and applies the main branch. README.md lists the variables and secrets that it needs.
name: policy
on:
  pull_request:
  push: {branches: [main]}
permissions: {contents: read}
env:
  KEELWARD_SERVER: ${{ vars.KEELWARD_SERVER }}
  KEELWARD_BINARY: ${{ vars.KEELWARD_BINARY }}
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: sudo curl -fsSL "$KEELWARD_BINARY" -o /usr/local/bin/keelward && sudo chmod +x /usr/local/bin/keelward
      - run: keelward lint --strict -f policy/
      - run: keelward test -f policy/ tests/cases.yaml
      # A pull request from a fork gets no secrets.
      - if: github.event_name == 'pull_request' && !github.event.pull_request.head.repo.fork
        run: keelward diff -f policy/ --set main --prune -o markdown >> "$GITHUB_STEP_SUMMARY"
        env:
          KEELWARD_TOKEN: ${{ secrets.KEELWARD_REVIEW_TOKEN }}
  apply:
    if: github.event_name == 'push'
    needs: check
    runs-on: ubuntu-latest
    environment: production
    concurrency: apply
    steps:
      - uses: actions/checkout@v4
      - run: sudo curl -fsSL "$KEELWARD_BINARY" -o /usr/local/bin/keelward && sudo chmod +x /usr/local/bin/keelward
      - run: keelward apply -f policy/ --set main --prune --wait
        env:
          KEELWARD_TOKEN: ${{ secrets.KEELWARD_APPLY_TOKEN }}
          SSO_SECRET: ${{ secrets.SSO_SECRET }}
          SLACK_TOKEN: ${{ secrets.SLACK_TOKEN }}
