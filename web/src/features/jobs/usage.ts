// The Python that loads a job's weights, which a job from a prepared step has in the file's metadata.

const USUAL_PATH = '"weights.safetensors"';
/** Such a file may hold more than the model's tensors. If it lacks one of them, this raises. */
const FOR_ANY_FILE = `import safetensors.torch
trained = safetensors.torch.load_file(${USUAL_PATH})
model.load_state_dict({name: trained[name] for name in model.state_dict()})`;

export async function usageOf(file: Blob, path: string): Promise<string> {
  const length = new DataView(await file.slice(0, 8).arrayBuffer()).getUint32(0, true);
  const { usage } = JSON.parse(await file.slice(8, 8 + length).text()).__metadata__;
  return String(usage ?? FOR_ANY_FILE).replaceAll(USUAL_PATH, JSON.stringify(path));
}
