// The page's data.

export const data = JSON.parse(document.getElementById("data").textContent);

// Reads what `packed_numbers.rs` wrote, times `unit`. What is not finite is null, as in JSON.
export function unpack(text, unit = 1) {
  const bytes = atob(text);
  const float = new DataView(new ArrayBuffer(4));
  return Array.from({ length: bytes.length / 3 }, (_, index) => {
    for (const byte of [0, 1, 2]) float.setUint8(byte, bytes.charCodeAt(3 * index + byte));
    const value = float.getFloat32(0) * unit;
    return Number.isFinite(value) ? value : null;
  });
}
