import { badInput, SpokeworkError } from "../../shared/base/errors.js";
import { isObject, type Json, type JsonObject, kindOfValue, valueAt } from "../../shared/base/json.js";
import { quote } from "../../shared/base/suggest.js";

/** What has happened to one document's fields, by path. */
interface Usage {
  /** The document, for messages. */
  title: string;
  /** Translated, with everything below. */
  used: Set<string>;
  /** Looked into, so that only the unused members are reported. */
  opened: Set<string>;
  /** Unused, and already reported with a reason. */
  explained: Set<string>;
  notes: Set<string>;
}

/** Fills in the expressions of a template's text. */
export type Expand = (text: string, field: Field) => string;

/**
 * A place in an input document that remembers whether it was used. Whatever no translation has used is reported,
 * so a field that this program has never heard of cannot be dropped in silence. Null counts as absent.
 */
export class Field {
  private constructor(
    /** The value as it was written. Looking at it does not count as using it. */
    readonly raw: Json | undefined,
    readonly path: string,
    private readonly usage: Usage,
    private readonly expand?: Expand,
  ) {}

  static root(document: JsonObject, title: string): Field {
    const usage: Usage = {
      title,
      used: new Set(),
      opened: new Set(),
      explained: new Set(),
      notes: new Set(),
    };
    return new Field(document, "", usage);
  }

  get present(): boolean {
    return this.raw !== undefined;
  }

  /** The same field, whose text and that of its members is read through `expand`. */
  expandedBy(expand: Expand): Field {
    return new Field(this.raw, this.path, this.usage, expand);
  }

  get(key: string, ...deeper: string[]): Field {
    this.open(isObject(this.raw), "an object");
    const [next, ...rest] = deeper;
    return next === undefined ? this.child(key) : this.child(key).get(next, ...rest);
  }

  items(): Field[] {
    this.open(Array.isArray(this.raw), "a list");
    return this.children();
  }

  entries(): [string, Field][] {
    this.open(isObject(this.raw), "an object");
    return Object.keys(this.raw ?? {}).map((key) => [key, this.child(key)]);
  }

  /** Uses the whole value. */
  take(): Json | undefined {
    this.usage.used.add(this.path);
    const { expand } = this;
    return expand && this.raw !== undefined ? mapText(this.raw, (text) => expand(text, this)) : this.raw;
  }

  text(): string {
    this.expect(typeof this.raw === "string", "a string");
    return String(this.take() ?? "");
  }

  flag(): boolean | undefined {
    this.expect(typeof this.raw === "boolean", "true or false");
    return this.take() as boolean | undefined;
  }

  object(): JsonObject | undefined {
    this.expect(isObject(this.raw), "an object");
    return this.take() as JsonObject | undefined;
  }

  /** Counts the field as used without reading it. */
  accept(): void {
    this.usage.used.add(this.path);
  }

  /** Tells the user about this place, whether or not it has a value. */
  note(text: string): void {
    this.usage.notes.add(this.message(text));
  }

  /** Says what follows from a field having no counterpart. It stays unused, for the next translation that meets it. */
  explain(why: string): void {
    if (this.present) this.note(`has no counterpart: ${why}`);
    this.usage.explained.add(this.path);
  }

  /** Reports a field that is safe to leave out. */
  omit(why: string): void {
    this.explain(why);
    this.accept();
  }

  /** The error for what is valid, but leaves nothing safe to print. */
  unsupported(why: string): SpokeworkError {
    return new SpokeworkError("FailedPrecondition", this.message(why));
  }

  invalid(why: string): SpokeworkError {
    return badInput(this.message(why));
  }

  /** The outermost fields at or below this one that nothing has used. */
  unused(): Field[] {
    if (!this.present || this.usage.used.has(this.path)) return [];
    return this.usage.opened.has(this.path) ? this.children().flatMap((child) => child.unused()) : [this];
  }

  /** The document's notes, and a line for each unused field. No line shows a value, which may be a secret. */
  report(): string[] {
    const unexplained = this.unused().filter(({ path }) => !this.usage.explained.has(path));
    return [...this.usage.notes, ...unexplained.map((field) => field.message("has no counterpart"))];
  }

  private message(text: string): string {
    return [this.usage.title, this.path, text].filter(Boolean).join(": ");
  }

  private expect(holds: boolean, what: string): void {
    if (this.raw !== undefined && !holds)
      throw this.invalid(`expected ${what}, not ${kindOfValue(this.raw)}`);
  }

  private open(holds: boolean, what: string): void {
    this.expect(holds, what);
    this.usage.opened.add(this.path);
  }

  private child(key: string | number): Field {
    let step = `[${key}]`;
    if (typeof key === "string") step = /^\w+$/.test(key) ? `${this.path && "."}${key}` : `[${quote(key)}]`;
    return new Field(valueAt(this.raw, key) ?? undefined, this.path + step, this.usage, this.expand);
  }

  private children(): Field[] {
    const keys = Array.isArray(this.raw) ? [...this.raw.keys()] : Object.keys(this.raw ?? {});
    return keys.map((key) => this.child(key));
  }
}

/** Changes every string in a value, keys included. */
export function mapText(value: Json, change: (text: string) => string): Json {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapText(item, change));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, member]) => [change(key), mapText(member, change)]),
  );
}
