import { brief } from "../../lib/format.ts";
import type { Phase } from "../../protocol/inspection.ts";

export function TimingView({ phases }: { phases: Phase[] }) {
  const total = phases.reduce((sum, { median }) => sum + median, 0);
  const colorOf = (index: number) => ({ "--line": `var(--series-${index + 1})` });
  return (
    <div class="timing">
      <p>
        <b>{brief(total, 3)} ms</b> a step
      </p>
      <div class="timing-bar">
        {phases.map(({ name, median }, index) => (
          <span key={name} style={{ ...colorOf(index), flexGrow: (100 * median) / total }} title={name} />
        ))}
      </div>
      <table>
        <thead>
          <tr>
            <th>Part</th>
            <th>Median</th>
            <th>Share</th>
            <th>Range</th>
          </tr>
        </thead>
        <tbody>
          {phases.map(({ name, median, least, most }, index) => (
            <tr key={name} style={colorOf(index)}>
              <th scope="row">{name}</th>
              <td>{brief(median, 3)} ms</td>
              <td>{Math.round((100 * median) / total) || 0}%</td>
              <td>
                {brief(least, 3)}–{brief(most, 3)} ms
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
