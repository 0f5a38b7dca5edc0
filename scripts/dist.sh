#!/usr/bin/env bash
# Writes a release archive for each platform, and their checksums, to dist/.
set -euo pipefail
cd "$(dirname "$0")/.."
rm -rf dist
for os in linux darwin; do
  for arch in amd64 arm64; do
    name=pifleet-$os-$arch
    mkdir -p "dist/$name"
    CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags '-s -w' -o "dist/$name/pifleet" ./cmd/pifleet
    cp -R README.md docs "dist/$name"
    tar -C dist -czf "dist/$name.tar.gz" "$name"
    rm -r "dist/$name"
  done
done
cd dist
$(command -v sha256sum || echo shasum -a 256) ./*.tar.gz | tee SHA256SUMS
