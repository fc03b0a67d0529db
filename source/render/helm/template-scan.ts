import type { FileTree } from "../workspace/file-tree.js";

/** What a chart's templates may do, judged by their text. A render shows whether they do it with given values. */
export interface Traits {
  generates: boolean;
  looksUp: boolean;
  readsCapabilities: boolean;
  /** It asks whether this is an install or an upgrade, or for the release's revision. */
  asksForHistory: boolean;
  /** It renders values or files as templates. */
  usesTpl: boolean;
  readsFiles: boolean;
}

const patterns: Record<keyof Traits, RegExp> = {
  generates:
    /(?<![\w.$])(rand(AlphaNum|Alpha|Numeric|Ascii|Bytes|Int)|uuidv4|shuffle|now|htpasswd|bcrypt|encryptAES|gen(PrivateKey|(CA|SelfSignedCert|SignedCert)(WithKey)?))\b/,
  looksUp: /(?<![\w.$])lookup\b/,
  readsCapabilities: /\bCapabilities\b/,
  asksForHistory: /\bRelease\.(IsUpgrade|IsInstall|Revision)\b/,
  usesTpl: /(?<![\w.$])tpl\b/,
  readsFiles: /\bFiles\b/,
};

/** The code between `{{` and `}}`, without comments. A `}}` inside a string does not end an action. */
function* actionsIn(text: string): Generator<string> {
  const token = /\}\}|"(?:[^"\\\n]|\\.){0,4096}"|`[^`]*`/g;
  for (let start = text.indexOf("{{"); start >= 0; ) {
    const isComment = /^\{\{-?\s*\/\*/.test(text.slice(start, start + 16));
    token.lastIndex = isComment ? text.indexOf("*/", start) : start;
    if (token.lastIndex < 0) return;
    let found = token.exec(text);
    while (found && found[0] !== "}}") found = token.exec(text);
    const end = found?.index ?? text.length;
    if (!isComment) yield text.slice(start + 2, end).replace(/^-?\s*/, "");
    start = text.indexOf("{{", end);
  }
}

const templateFile = /^(charts\/[^/]+\/)*templates\//;
const valuesFile = /^(charts\/[^/]+\/)*values\.yaml$/;

/** Whether a file is a template that gives only test hooks. Those never run, so Helm need not render it. */
export function isTestTemplate(path: string, content: Buffer): boolean {
  const text = templateFile.test(path) && content.includes("helm.sh/hook") ? content.toString() : "";
  if (/\{\{-?\s*(define|block)\b/.test(text)) return false;
  const objects = text
    .split(/^---/m)
    .filter((part) => /^kind:|^\{\{.{0,8}\b(include|template|tpl|toYaml)\b/m.test(part));
  const testHook = /^ +["']?helm\.sh\/hook["']?: *["']?test(-success|-failure)?["']? *\r?$/m;
  return (
    objects.length > 0 &&
    objects.every((part) => {
      const [kind, ...moreKinds] = part.matchAll(/^kind:/gm);
      const hook = testHook.exec(part);
      if (!kind || !hook || moreKinds.length > 0) return false;
      return isBalanced(part.slice(Math.min(kind.index, hook.index), Math.max(kind.index, hook.index)));
    })
  );
}

/** Whether a template prints what follows this text exactly when it prints what precedes it. */
function isBalanced(text: string): boolean {
  let depth = 0;
  for (const action of actionsIn(text)) {
    if (/^(if|range|with)\b/.test(action)) depth++;
    else if (/^(else|end)\b/.test(action) && depth === 0) return false;
    else if (/^end\b/.test(action)) depth--;
  }
  return depth === 0;
}

export function isReadByHelm(path: string): boolean {
  return templateFile.test(path) || valuesFile.test(path) || /^(charts\/[^/]+\/)*crds\//.test(path);
}

/**
 * Scans a chart, and gives its traits for the texts of any values. Only code that can reach a manifest counts: not
 * the notes, not a test hook, and not the named templates of a library that nothing includes.
 */
export function scanChart(files: FileTree): (values: readonly string[]) => Traits {
  const named = new Map<string, string[]>();
  const topLevel: string[] = [];
  const defaults: string[] = [];
  const otherFiles: string[] = [];
  for (const [path, content] of files) {
    if (!content.includes("{{") || isTestTemplate(path, content)) continue;
    const text = content.toString();
    if (valuesFile.test(path)) defaults.push(text);
    else if (!templateFile.test(path)) otherFiles.push(text);
    else {
      // The list that the actions of each open block go to.
      const blocks = [path.endsWith("NOTES.txt") ? [] : topLevel];
      for (const action of actionsIn(text)) {
        const current = blocks.at(-1) ?? topLevel;
        const name = /^define\s*["`](.*?)["`]/.exec(action)?.[1];
        if (name !== undefined) blocks.push(named.get(name) ?? (named.set(name, []).get(name) as string[]));
        else if (/^end\b/.test(action)) blocks.pop();
        else if (/^(if|range|with|block)\b/.test(action)) blocks.push(current);
        if (name === undefined) current.push(action);
      }
    }
  }

  function traitsOf(start: readonly string[]): Traits {
    const reached = new Set(start);
    const included = new Set<string>();
    // A Set's iteration reaches what is added meanwhile.
    for (const action of reached) {
      for (const [, literal] of action.matchAll(
        /(?<![\w.$"])(?:include|template)\s+(?:\\?["`](.*?)\\?["`])?/g,
      )) {
        // A computed name could be any. One that is made from BasePath is a file, whose code counts anyway.
        const names = literal !== undefined ? [literal] : action.includes("BasePath") ? [] : named.keys();
        for (const name of names) {
          if (included.has(name)) continue;
          included.add(name);
          for (const inner of named.get(name) ?? []) reached.add(inner);
        }
      }
    }
    const code = [...reached].join("\n");
    const entries = Object.entries(patterns).map(([trait, pattern]) => [trait, pattern.test(code)]);
    return Object.fromEntries(entries) as Traits;
  }

  const own = traitsOf(topLevel);
  if (!own.usesTpl) return () => own;
  const codeIn = (texts: readonly string[]): string[] => texts.flatMap((text) => [...actionsIn(text)]);
  const embedded = [...topLevel, ...codeIn(defaults), ...codeIn(own.readsFiles ? otherFiles : [])];
  const withDefaults = traitsOf(embedded);
  return (values) => {
    const code = codeIn(values);
    return code.length > 0 ? traitsOf([...embedded, ...code]) : withDefaults;
  };
}
