# From the repository's root: docker build -f deploy/Dockerfile -t spokework:0.2.0 .
FROM node:24-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY buf.yaml buf.gen.yaml tsconfig.json ./
COPY proto proto
COPY shared shared
COPY hub hub
COPY agent agent
COPY source source
COPY client client
COPY cli cli
COPY ui ui
RUN npm run build
RUN npm prune --omit=dev --ignore-scripts

FROM mambaorg/micromamba:2 AS programs
WORKDIR /tmp
RUN micromamba create --yes --quiet --prefix ./programs --override-channels --channel conda-forge kubernetes-helm=4 kustomize=5 go-sops=3 ca-certificates

FROM node:24-slim
# For `follow`: git, and what git runs to fetch over SSH and to verify signatures.
RUN apt-get update && apt-get install --yes --no-install-recommends git openssh-client gpg && rm -r /var/lib/apt/lists
COPY --from=programs /tmp/programs/bin/helm /tmp/programs/bin/kustomize /tmp/programs/bin/sops /usr/local/bin/
# They pull charts and keys over TLS, and the base image trusts no authority outside Node.
COPY --from=programs /tmp/programs/ssl/cacert.pem /etc/ssl/certs/ca-certificates.crt
WORKDIR /app
COPY --from=build /src/package.json package.json
COPY --from=build /src/node_modules node_modules
COPY --from=build /src/dist dist
COPY LICENSE LICENSE
ENV NODE_ENV=production
# By number, as Kubernetes cannot check runAsNonRoot against a name.
USER 1000:1000
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["--help"]
