// The Python that loads a job's weights, which a job from a prepared step has in the file's metadata.

const USUAL_PATH = '"weights.safetensors"';
/** Such a file may hold more than the model's tensors. If it lacks one of them, this raises. */
const FOR_ANY_FILE = `import safetensors.torch
trained = safetensors.torch.load_file(${USUAL_PATH})
model.load_state_dict({name: trained[name] for name in model.state_dict()})`;

export function usageOf(file: Uint8Array<ArrayBuffer>, path: string): string {
  const length = new DataView(file.buffer, file.byteOffset).getUint32(0, true);
  const { usage } = JSON.parse(new TextDecoder().decode(file.subarray(8, 8 + length))).__metadata__;
  return String(usage ?? FOR_ANY_FILE).replaceAll(USUAL_PATH, JSON.stringify(path));
}
