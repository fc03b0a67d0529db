// A typed array of its own costs a record several hundred bytes beside its content, and gives the garbage collector
// an object to sweep. So small records lie side by side in large buffers.

interface Slab {
  bytes: Uint8Array;
  /** Where the next record goes. */
  end: number;
  /** The records in it that are not released, and their bytes. */
  kept: Slice[];
  keptBytes: number;
}

/** Where a record's bytes are. That changes when its slab is compacted. */
export interface Slice {
  slab: Slab;
  offset: number;
  length: number;
}

export interface Slabs {
  /** Copies the bytes into a slab, and points the slice at them. */
  keep<Kept extends Slice>(slice: Kept, bytes: Uint8Array): Kept;
  release(slice: Slice): void;
}

const slabBytes = 64 * 1024;
/** A larger record has a buffer of its own. */
const sharedBytes = slabBytes / 16;
/** Below this share of kept bytes, a slab's records move to the newest slab. */
const leastUse = 0.8;

const newSlab = (size: number): Slab => ({ bytes: new Uint8Array(size), end: 0, kept: [], keptBytes: 0 });

/** For a slice that has yet to be kept. */
export const noSlab: Slab = newSlab(0);

/** Not a copy. No slab is ever overwritten, so it stays valid, but it keeps its whole slab in memory. */
export const bytesOf = ({ slab, offset, length }: Slice): Uint8Array =>
  slab.bytes.subarray(offset, offset + length);

export function createSlabs(): Slabs {
  let newest = noSlab;

  function compactIfSparse(slab: Slab): void {
    if (slab === newest || slab.keptBytes >= leastUse * slab.bytes.length) return;
    for (const slice of slab.kept.splice(0)) keep(slice, bytesOf(slice));
  }

  function slabWithRoom(length: number): Slab {
    if (length > sharedBytes) return newSlab(length);
    while (newest.end + length >= newest.bytes.length) {
      const full = newest;
      newest = newSlab(slabBytes);
      compactIfSparse(full);
    }
    return newest;
  }

  function keep<Kept extends Slice>(slice: Kept, bytes: Uint8Array): Kept {
    const slab = slabWithRoom(bytes.length);
    slab.bytes.set(bytes, slab.end);
    slice.slab = slab;
    slice.offset = slab.end;
    slice.length = bytes.length;
    slab.end += bytes.length;
    slab.keptBytes += bytes.length;
    slab.kept.push(slice);
    return slice;
  }

  return {
    keep,
    release(slice) {
      const { slab } = slice;
      slab.kept.splice(slab.kept.indexOf(slice), 1);
      slab.keptBytes -= slice.length;
      compactIfSparse(slab);
    },
  };
}
