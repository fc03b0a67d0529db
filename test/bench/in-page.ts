// Measurements that run inside the browser. They are strings, as the benchmark is compiled without the DOM's types.
import type { Page } from "playwright-core";

/** Resolves once a frame is drawn in which the first match of `selector` has this text, and nothing is loading. */
export function drawn(page: Page, selector: string, text: string): Promise<void> {
  return page.evaluate(`new Promise((resolve, reject) => {
    const [selector, text] = ${JSON.stringify([selector, text])};
    const timer = setTimeout(() => reject(new Error(selector + " never showed " + text)), 120000);
    const observer = new MutationObserver(look);
    function look() {
      if (document.querySelector("[aria-busy=true]")) return;
      if (!document.querySelector(selector)?.textContent.includes(text)) return;
      observer.disconnect();
      clearTimeout(timer);
      requestAnimationFrame(() => setTimeout(resolve));
    }
    observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
    look();
  })`);
}

/** Scrolls the list of objects by 100 pixels a frame, and gives the milliseconds between frames. */
export function scrollObjects(page: Page, frames: number): Promise<number[]> {
  return page.evaluate(`(async () => {
    const list = document.querySelector(".objects");
    list.scrollIntoView();
    const gaps = [];
    let last = await new Promise(requestAnimationFrame);
    while (gaps.length < ${frames}) {
      list.scrollTop += 100;
      const now = await new Promise(requestAnimationFrame);
      gaps.push(now - last);
      last = now;
      const { left, top, width, height } = list.getBoundingClientRect();
      const middle = document.elementFromPoint(left + width / 2, top + height / 2);
      if (!middle?.closest("li")) throw new Error("the list was blank while it scrolled");
    }
    if (list.scrollTop < ${frames} * 90) throw new Error("the list did not scroll");
    return gaps;
  })()`);
}

/** The JavaScript heap that the tab has taken, garbage included, in MB. */
export async function heapMeter(page: Page): Promise<() => Promise<number>> {
  const session = await page.context().newCDPSession(page);
  return async () => (await session.send("Runtime.getHeapUsage")).totalSize / 2 ** 20;
}
