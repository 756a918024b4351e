// One of the server's sentences, in which a command stands between backticks.

export function Prose({ text }: { text: string }) {
  return text.split("`").map((part, at) => (at % 2 === 1 ? <code key={part + String(at)}>{part}</code> : part));
}
