// A command to copy. Whatever its words hold, a shell takes each as text.

import { useSite } from "../site";

const quoted = (word: string) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

export function Command({ words }: { words: string[] }) {
  return (
    <code className="command">
      TZ={quoted(useSite().zone)} sledger {words.map(quoted).join(" ")}
    </code>
  );
}

/** The portal only reads. */
export function ToChange({ what, words }: { what: string; words: string[] }) {
  if (!useSite().seesAll) return null;
  return (
    <p className="change">
      To {what}, an operator runs: <Command words={words} />
    </p>
  );
}
