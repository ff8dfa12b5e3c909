#!/bin/sh
# Gets the programs that tests run, as far as this machine allows. Tests skip without theirs.
venv=$(cd "$1" && pwd)
PATH="$venv/bin:$PATH:$(ls -d /usr/lib/postgresql/*/bin 2>/dev/null | tail -n 1)"
export DEBIAN_FRONTEND=noninteractive

has() { command -v "$1" >/dev/null; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n -E "$@"; fi; }

wanted=""
has redis-server || has valkey-server || wanted="$wanted redis-server"
has initdb || wanted="$wanted postgresql"
has chromium || has chromium-browser || has google-chrome || wanted="$wanted chromium"

if has apt-get; then
    if [ -n "$wanted" ] || ! has promtool || ! has nginx; then as_root apt-get update -qq; fi
    # shellcheck disable=SC2086
    [ -z "$wanted" ] || as_root apt-get install -y -qq --no-install-recommends $wanted >/dev/null
    # These are unpacked and not installed, since each would start a server on every interface.
    has promtool || (
        cd "$(mktemp -d)" || exit
        apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus
        dpkg -x ./*.deb . && cp usr/bin/promtool "$venv/bin/" && rm -r "$PWD"
    )
    has nginx || (
        cd "$(mktemp -d)" || exit
        apt-get download -qq nginx && dpkg -x ./*.deb . && cp usr/sbin/nginx "$venv/bin/" && rm -r "$PWD"
    )
elif has brew; then
    has redis-server || brew install redis
    has initdb || { brew install postgresql@17 && ln -s "$(brew --prefix postgresql@17)/bin/initdb" "$venv/bin/"; }
    has promtool || brew install prometheus
    has nginx || brew install nginx
    has actionlint || brew install actionlint
fi

for name in actionlint docker-compose nginx; do
    if ! has "$name" && has micromamba; then
        micromamba create -y -q -p "$venv/$name" -c conda-forge "$name" >/dev/null &&
            ln -sf "$(find "$venv/$name" -name "$name" -type f | head -n 1)" "$venv/bin/$name"
    fi
done
exit 0
