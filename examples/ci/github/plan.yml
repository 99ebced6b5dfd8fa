name: Plan

on:
  pull_request:

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  CHRONOFORM_VERSION: main # Pin a release or a commit. test and -impact need one after v0.1.0.

jobs:
  # This job needs no secret, so it runs for forks too.
  test:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache-dependency-path: .github/workflows/*.yml
      - run: go install -tags minicore_disabled "github.com/chronoform/chronoform/cmd/chronoform@$CHRONOFORM_VERSION"
      - run: chronoform fmt -check
      - run: chronoform test
      - name: Build the project on its fixtures
        run: chronoform apply -auto-approve -var fixtures=fixtures

  plan:
    # A fork gets neither the secret nor the right to comment.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache-dependency-path: .github/workflows/*.yml
      - run: go install -tags minicore_disabled "github.com/chronoform/chronoform/cmd/chronoform@$CHRONOFORM_VERSION"
      - name: Plan against production
        run: chronoform plan -warehouse production -refresh=false -impact -format markdown >plan.md
        env:
          CHRONOFORM_VAR_warehouse_url: ${{ secrets.PLANNER_WAREHOUSE_URL }}
      - name: Write or update the comment
        if: ${{ !cancelled() && hashFiles('plan.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          { echo '<!-- chronoform plan -->'; cat plan.md; } >comment.md
          id=$(gh api --paginate "$ISSUES/$NUMBER/comments" \
            --jq '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- chronoform plan -->"))) | .id' | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$ISSUES/comments/$id" --field body=@comment.md
          else
            gh api --silent "$ISSUES/$NUMBER/comments" --field body=@comment.md
          fi
