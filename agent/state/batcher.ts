/** How long the first item of a batch waits for more, while more are likely. */
const lingerMs = 100;

interface Batch<Item, Result> {
  items: Item[];
  close(): void;
  result: Promise<Result>;
}

/**
 * Gathers items into batches, and runs one batch at a time. A batch closes when it is full. Otherwise it closes with
 * this turn of the event loop or, if `lingers`, a moment later. Each item gets its batch's result or error.
 */
export function createBatcher<Item, Result>(
  run: (items: Item[]) => Promise<Result> | Result,
  { capacity, lingers }: { capacity(): number; lingers(): boolean },
): (item: Item) => Promise<Result> {
  let open: Batch<Item, Result> | undefined;
  let previous: Promise<unknown> | undefined;

  function begin(): Batch<Item, Result> {
    const items: Item[] = [];
    let close = (): void => undefined;
    const closed = new Promise<void>((resolve) => {
      close = resolve;
    });
    if (lingers()) setTimeout(close, lingerMs);
    else setImmediate(close);
    const result = Promise.all([closed, previous]).then(() => {
      if (open?.items === items) open = undefined;
      return run(items);
    });
    previous = result.catch(() => undefined);
    return { items, close, result };
  }

  return (item) => {
    open ??= begin();
    const { items, close, result } = open;
    if (items.push(item) >= capacity()) {
      open = undefined;
      close();
    }
    return result;
  };
}
