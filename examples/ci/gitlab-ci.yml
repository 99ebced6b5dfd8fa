variables:
  CHRONOFORM_VERSION: main # Pin a release or a commit. test and -impact need one after v0.1.0.
  GOPATH: $CI_PROJECT_DIR/.go
  GOCACHE: $CI_PROJECT_DIR/.go/cache

default:
  image: golang:1.26
  cache:
    key: chronoform-$CHRONOFORM_VERSION
    paths: [.go]
  before_script:
    - export PATH="$GOPATH/bin:$PATH"
    - go install -tags minicore_disabled "github.com/chronoform/chronoform/cmd/chronoform@$CHRONOFORM_VERSION"

# This job needs no secret, so it runs for forks too.
test:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  script:
    - chronoform fmt -check
    - chronoform test -junit-xml tests.xml
    - chronoform apply -auto-approve -var fixtures=fixtures
  artifacts:
    when: always
    reports:
      junit: tests.xml

review:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  script:
    - apt-get update -qq && apt-get install -y -qq jq
    - export CHRONOFORM_VAR_warehouse_url="$PLANNER_WAREHOUSE_URL"
    - chronoform plan -warehouse production -refresh=false -impact -format markdown >plan.md
  after_script:
    - |
      { echo '<!-- chronoform plan -->'; cat plan.md; } >comment.md
      api() { curl --fail --silent --show-error --header "PRIVATE-TOKEN: $COMMENT_TOKEN" "$@"; }
      notes="$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      me=$(api "$CI_API_V4_URL/user" | jq .id)
      id=$(api "$notes?sort=asc&per_page=100" | jq --argjson me "$me" 'map(select(.author.id == $me and (.body | startswith("<!-- chronoform plan -->"))))[0].id // empty')
      if [ -n "$id" ]; then
        api --request PUT --data-urlencode body@comment.md "$notes/$id" >/dev/null
      else
        api --data-urlencode body@comment.md "$notes" >/dev/null
      fi

.production:
  variables:
    CHRONOFORM_WAREHOUSE: production
    CHRONOFORM_VAR_warehouse_url: $WAREHOUSE_URL
    CHRONOFORM_VAR_shop_url: $SHOP_URL
    CHRONOFORM_VAR_slack_url: $SLACK_URL

plan:
  extends: .production
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    # Running an old job again must not deploy old definitions.
    - test "$(git ls-remote origin "refs/heads/$CI_DEFAULT_BRANCH" | cut -f1)" = "$CI_COMMIT_SHA"
    - chronoform plan -out merged.plan
  artifacts:
    paths: [merged.plan]

# Add "when: manual" to its rule, and each deploy waits for a person while the schedule goes on.
deploy:
  extends: .production
  stage: deploy
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: warehouse
  script:
    - chronoform apply -lock-timeout 1h merged.plan

load:
  extends: .production
  stage: deploy
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  resource_group: warehouse
  script:
    - chronoform apply -data-only -auto-approve -lock-timeout 1h
