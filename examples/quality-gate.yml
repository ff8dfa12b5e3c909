# Copy to .github/workflows/. docs/calibration.md explains how to make the first baseline.
name: quality gate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

concurrency: quality-gate-${{ github.ref }}

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # It lists your application's packages, and shadowscore by its git URL.
      - run: pip install -r requirements.txt

      # The last green run of main. Without one, the committed baseline.json stands.
      - uses: actions/cache/restore@v4
        with:
          path: baseline.json
          key: green-${{ hashFiles('golden.jsonl', 'shadowscore.toml', 'baseline.json') }}-${{ github.sha }}
          restore-keys: green-${{ hashFiles('golden.jsonl', 'shadowscore.toml', 'baseline.json') }}-
        id: green

      - run: shadowscore eval golden.jsonl --model app.py:answer --out run.json
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - run: shadowscore gate run.json --baseline baseline.json --markdown gate.md --save-baseline baseline.json

      - name: Post the table
        if: ${{ !cancelled() && hashFiles('gate.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: |
          cat gate.md >> "$GITHUB_STEP_SUMMARY"
          if [ -n "$PULL_REQUEST" ]; then
            gh pr comment "$PULL_REQUEST" --body-file gate.md --edit-last --create-if-none
          fi

      - uses: actions/cache/save@v4
        if: github.event_name == 'push'
        with:
          path: baseline.json
          key: ${{ steps.green.outputs.cache-primary-key }}
