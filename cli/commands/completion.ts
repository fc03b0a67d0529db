import { Argument, type Command } from "commander";
import { scripts } from "../completion/scripts.js";
import { print } from "../output/print.js";
import { examples } from "./examples.js";

/** Help for shells and editors. */
export function register(program: Command): void {
  program
    .command("schema")
    .description("print the JSON Schema of Spokework's documents")
    .addHelpText(
      "after",
      examples(["For an editor's YAML support", "spokework schema > spokework.schema.json"]),
    )
    .action(async () => {
      const { jsonSchema } = await import("../../source/document/json-schema.js");
      print(JSON.stringify(jsonSchema(), undefined, 2));
    });

  program
    .command("completion")
    .description("print a shell's completion script")
    .addArgument(new Argument("<shell>", "your shell").choices(Object.keys(scripts)))
    .addHelpText(
      "after",
      examples(
        ["bash, in ~/.bashrc", "source <(spokework completion bash)"],
        ["zsh, in ~/.zshrc after compinit", "source <(spokework completion zsh)"],
        ["fish", "spokework completion fish > ~/.config/fish/completions/spokework.fish"],
      ),
    )
    .action((shell: string) => print(scripts[shell] as string));

  program
    .command("__complete", { hidden: true })
    .argument("[words...]")
    .action(async (words: string[]) => {
      const { candidates } = await import("../completion/candidates.js");
      const { hubNames } = await import("../completion/hub-names.js");
      for (const line of await candidates(program, words, hubNames)) print(line);
    });
}
