// Blobs, compression and base64, for recordings and for projects that travel in an address.

type Bytes = Uint8Array<ArrayBuffer>;

const BYTES_A_CALL = 0x6000;
const BYTES_A_BLOB = 2 ** 24;

/** Gathers a long stream in blobs, which a browser can keep on disk. */
export class BlobWriter {
  private readonly blobs: Blob[] = [];
  private pieces: Bytes[] = [];
  private size = 0;

  write(piece: Bytes): void {
    this.pieces.push(piece);
    this.size += piece.length;
    if (this.size < BYTES_A_BLOB) return;
    this.blobs.push(new Blob(this.pieces));
    [this.pieces, this.size] = [[], 0];
  }

  get blob(): Blob {
    return new Blob([...this.blobs, ...this.pieces]);
  }
}

export async function bytesOfBlob(blob: Blob): Promise<Bytes> {
  return new Uint8Array(await blob.arrayBuffer());
}

export async function gzip(content: Blob): Promise<Bytes> {
  const packed = content.stream().pipeThrough(new CompressionStream("gzip"));
  return new Uint8Array(await new Response(packed).arrayBuffer());
}

/** Gives nothing as soon as there are more than `most` bytes. Throws if `packed` is not gzip. */
export async function gunzip(packed: Blob, most: number): Promise<Bytes | undefined> {
  const reader = inSmallPieces(await bytesOfBlob(packed))
    .pipeThrough(new DecompressionStream("gzip"))
    .getReader();
  const pieces: Bytes[] = [];
  let size = 0;
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    size += read.value.length;
    if (size > most) return void reader.cancel().catch(() => {});
    pieces.push(read.value);
  }
  const whole = new Uint8Array(size);
  for (let piece = pieces.pop(); piece; piece = pieces.pop()) {
    size -= piece.length;
    whole.set(piece, size);
  }
  return whole;
}

/** A browser unpacks each piece whole, and a piece can grow a thousandfold. */
function inSmallPieces(bytes: Bytes): ReadableStream<BufferSource> {
  let at = 0;
  return new ReadableStream({
    pull(controller) {
      if (at < bytes.length) controller.enqueue(bytes.subarray(at, at + BYTES_A_CALL));
      else controller.close();
      at += BYTES_A_CALL;
    },
  });
}

export function toBase64(bytes: Uint8Array): string {
  let encoded = "";
  for (let at = 0; at < bytes.length; at += BYTES_A_CALL) {
    encoded += btoa(Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + BYTES_A_CALL)));
  }
  return encoded;
}

export function fromBase64(encoded: string): Bytes {
  const text = atob(encoded);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}
