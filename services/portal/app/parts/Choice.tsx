// A list to choose from, with its label.

import { useId } from "react";

/** One with a group is listed under that heading. */
export type Option = [value: string, text: string, group?: string];

interface Props {
  label: string;
  value?: string;
  options: Option[];
  onChoose: (value: string | undefined) => void;
  disabled?: boolean;
}

export function Choice({ label, value = "", options, onChoose, disabled }: Props) {
  const id = useId();
  const all: Option[] = options.some(([it]) => it === value) ? options : [...options, [value, value]];
  const within = (group?: string) =>
    all
      .filter((it) => it[2] === group)
      .map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ));
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <select id={id} value={value} disabled={disabled} onChange={(event) => onChoose(event.target.value || undefined)}>
        {within(undefined)}
        {[...new Set(all.flatMap((it) => it[2] ?? []))].map((group) => (
          <optgroup key={group} label={group}>
            {within(group)}
          </optgroup>
        ))}
      </select>
    </div>
  );
}
