import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { badInput } from "../../shared/base/errors.js";
import { quote } from "../../shared/base/suggest.js";
import { commitOf } from "./history.js";

export interface Login {
  username: string;
  password: string;
}

/** A repository's address. */
export interface Remote {
  /** It has no password, so it may go on a command line. */
  url: string;
  protocol: "https" | "http" | "ssh" | "file";
  /** What an HTTP URL had before its host. */
  login?: Login;
}

// No message here quotes the address, as it may hold a password.
const notAnAddress = "write an https://, http://, ssh:// or file:// URL, USER@HOST:PATH, or a folder's path";

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw badInput("the URL's user and password must be percent-encoded");
  }
}

function parseUrl(text: string): Remote {
  if (!URL.canParse(text)) throw badInput(`${notAnAddress}; a password in a URL must be percent-encoded`);
  const url = new URL(text);
  const { username, password } = url;
  const protocol = (["https", "http", "ssh", "file"] as const).find((name) => url.protocol === `${name}:`);
  if (!protocol || [username, url.hostname].some((part) => decoded(part).startsWith("-")))
    throw badInput(notAnAddress);
  if (url.search || url.hash) throw badInput("the URL may have no query and no fragment");
  if (protocol === "ssh" && password) throw badInput("SSH takes a key, and no password");
  if (protocol === "ssh" || !(username || password)) return { url: url.href, protocol };
  const login = { username: decoded(username), password: decoded(password) };
  return { url: `${url.origin}${url.pathname}`, protocol, login };
}

/** Accepts only the forms that git reads as a place. Others, such as `ext::`, name a program to run. */
export function parseRemote(text: string): Remote {
  if (text.startsWith("-") || /\p{Cc}/u.test(text)) throw badInput(notAnAddress);
  if (text.includes("://")) return parseUrl(text);
  if (/^(\w[\w.-]*@)?\w[\w.-]*:[\w~/.][\w~/.+-]*$/.test(text)) return { url: text, protocol: "ssh" };
  if (/^[^/]*:/.test(text)) throw badInput(notAnAddress);
  return { url: pathToFileURL(resolve(text)).href, protocol: "file" };
}

/**
 * What to fetch for a branch's name, a full name such as refs/tags/v1, or a commit. A short name is always a branch.
 * Git would prefer a tag of that name, which people who may not push to the branch can often create.
 */
export function parseRef(text: string): string {
  if (commitOf(text) === text) return text;
  if (/^$|^[-+/]|[\p{Cc} ~^:?*[\\]|\.\.|@\{/u.test(text))
    throw badInput(`${quote(text)} is not a branch, a full name such as refs/tags/v1, or a commit`);
  return text.startsWith("refs/") ? text : `refs/heads/${text}`;
}
