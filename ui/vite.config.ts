import { defineConfig } from "vite";

export default defineConfig({
  logLevel: "warn",
  build: {
    outDir: "../dist/ui",
    emptyOutDir: true,
    // The content security policy allows no data: URL.
    assetsInlineLimit: 0,
    // The first browsers that have both light-dark() and AbortSignal.any().
    target: ["chrome123", "firefox124", "safari17.5"],
    // The benchmark holds the scripts to their limit, which is on the compressed size.
    chunkSizeWarningLimit: 1000,
    // The package carries the libraries' code inside the bundle, so it carries their notices too.
    license: { fileName: "licenses.md" },
    // The router marks its files "use client", which means nothing where no server renders.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
