// Whether a series is at its best when it is highest, going by its name.

const LOWER = /^(loss(es)?|err(ors?)?|cost|perplexity|ppl|r?mse|mae|nll)$/;
const HIGHER =
  /^(acc|accuracy|accuracies|correct|scores?|rewards?|returns?|wins?|success|f1|r2|top\d*|(roc)?auc|auroc|m?ap\d*|m?iou|precision|recall|dice|bleu|rouge\w*|psnr|ssim|elbo|likelihood|speed|throughput)$/;

/** A name that says neither counts as a loss. */
export function isHigherBetter(name: string): boolean {
  const words = name
    .replace(/([a-z]{2})([A-Z][a-z])/g, "$1 $2")
    .toLowerCase()
    .split(/[^a-z\d]+/);
  const has = (kind: RegExp) => words.some((word) => kind.test(word) || kind.test(word.replace(/\d+$/, "")));
  return has(HIGHER) && !has(LOWER) && !words.includes("negative");
}
