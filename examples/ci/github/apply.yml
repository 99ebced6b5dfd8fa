name: Apply

on:
  push:
    branches: [main]
  schedule:
    - cron: "17 * * * *"

permissions:
  contents: read

# GitHub keeps one waiting run per group, so in a shared group the schedule could cancel a deploy that waits.
# Between the two groups, the warehouse's lock takes turns.
concurrency:
  group: apply-${{ github.event_name }}
  cancel-in-progress: false

env:
  CHRONOFORM_VERSION: main # Pin a release or a commit. test and -impact need one after v0.1.0.
  CHRONOFORM_WAREHOUSE: production

jobs:
  plan:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: production
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache-dependency-path: .github/workflows/*.yml
      - run: go install -tags minicore_disabled "github.com/chronoform/chronoform/cmd/chronoform@$CHRONOFORM_VERSION"
      # Running an old job again must not deploy old definitions.
      - run: test "$(git ls-remote origin "$GITHUB_REF" | cut -f1)" = "$GITHUB_SHA"
      - run: chronoform plan -out merged.plan -format markdown >>"$GITHUB_STEP_SUMMARY"
        env:
          CHRONOFORM_VAR_warehouse_url: ${{ secrets.WAREHOUSE_URL }}
          CHRONOFORM_VAR_shop_url: ${{ secrets.SHOP_URL }}
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: merged.plan

  apply:
    needs: plan
    if: ${{ !cancelled() && (github.event_name == 'schedule' || needs.plan.result == 'success') }}
    runs-on: ubuntu-latest
    # Give production-deploy required reviewers, and each deploy waits for one while the schedule goes on.
    environment: ${{ github.event_name == 'push' && 'production-deploy' || 'production' }}
    env:
      CHRONOFORM_VAR_warehouse_url: ${{ secrets.WAREHOUSE_URL }}
      CHRONOFORM_VAR_shop_url: ${{ secrets.SHOP_URL }}
      CHRONOFORM_VAR_slack_url: ${{ secrets.SLACK_URL }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache-dependency-path: .github/workflows/*.yml
      - run: go install -tags minicore_disabled "github.com/chronoform/chronoform/cmd/chronoform@$CHRONOFORM_VERSION"
      - if: github.event_name == 'push'
        uses: actions/download-artifact@v4
        with:
          name: plan
      # With exec, a cancelled job's signal reaches the apply, which rolls back and records the run.
      - if: github.event_name == 'push'
        run: exec chronoform apply -lock-timeout 1h merged.plan
      - if: github.event_name == 'schedule'
        run: exec chronoform apply -data-only -auto-approve -lock-timeout 1h
