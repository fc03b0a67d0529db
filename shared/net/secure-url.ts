import { badInput } from "../base/errors.js";
import { quote } from "../base/suggest.js";

const loopback = ["127.0.0.1", "[::1]", "localhost"];

/** Parses a URL whose traffic nobody on the network can read or change: HTTPS, or HTTP on loopback. */
export function secureUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.username || url?.password) throw badInput("the URL may hold no user name or password");
  if (url?.protocol === "https:" || (url?.protocol === "http:" && loopback.includes(url.hostname)))
    return url;
  throw badInput(`${quote(text)} is not an https:// URL`);
}
