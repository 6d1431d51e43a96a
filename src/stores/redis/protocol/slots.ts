const SLOTS = 16384;

const CRC16 = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8;
  for (let bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1;
  return crc;
});

/** What stands between the first `{` and the first `}` after it, unless that is nothing. */
export function hashTagOf(key: string): string | undefined {
  return /^[^{]*\{([^}]+)\}/.exec(key)?.[1];
}

/** The Cluster slot of a key. (The cluster-key-slot package disagrees with Redis on keys like `a{}b}`.) */
export function slotOf(key: string): number {
  let crc = 0;
  for (const byte of Buffer.from(hashTagOf(key) ?? key))
    crc = (crc << 8) ^ CRC16[((crc >> 8) ^ byte) & 0xff]!;
  return crc & (SLOTS - 1);
}

const tags = new Map<number, string>();
let nextCandidate = 0;

/** The smallest base-36 number that hashes to `slot`. */
export function tagFor(slot: number): string {
  while (!tags.has(slot)) {
    const tag = (nextCandidate++).toString(36);
    const itsSlot = slotOf(tag);
    if (!tags.has(itsSlot)) tags.set(itsSlot, tag);
  }
  return tags.get(slot)!;
}
