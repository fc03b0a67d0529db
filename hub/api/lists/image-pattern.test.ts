import { expect, test } from "vitest";
import { matchesImage } from "./image-pattern.js";

test.each([
  ["nginx:1.25*", "nginx:1.25.3", true],
  ["nginx:1.25*", "docker.io/library/nginx:1.25-alpine", true],
  ["nginx:1.25*", "localhost:5000/mirror/nginx:1.25.3@sha256:abc", true],
  ["nginx:1.25*", "nginx:1.26", false],
  ["nginx:1.25*", "my-nginx:1.25", false],
  ["nginx:1.25", "nginx:1.25.3", false],
  ["nginx:1.25", "nginx:1.25@sha256:abc", true],
  ["nginx", "nginx:1.25", true],
  ["nginx", "nginx/agent:1", false],
  ["nginx:latest", "nginx", true],
  ["nginx:latest", "nginx@sha256:abc", false],
  ["nginx@sha256:ab*", "nginx:1.25@sha256:abc", true],
  ["*@sha256:abc", "example.com/web@sha256:abc", true],
  ["docker.io/library/nginx", "nginx:1", true],
  ["docker.io/nginx", "index.docker.io/library/nginx:1", true],
  ["docker.io/*", "example/web", true],
  ["docker.io/*", "example.com/web", false],
  ["example.com:5000/*", "example.com:5000/a/web:1", true],
  ["*redis*", "example.com/redis-exporter:1", true],
])("%s against %s: %s", (pattern, image, expected) => {
  expect(matchesImage(pattern, image)).toBe(expected);
});
