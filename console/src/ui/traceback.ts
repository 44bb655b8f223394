// Reads the stack traces of Python, Go and JavaScript.

export interface Frame {
  name: string;
  /** The file and the line. */
  place: string;
  /** The line's source, if the trace has it. */
  code: string;
}

const PYTHON = /^[ |]*File "(.+)", line (\d+), in (.+)(?:\n[ |]{4,}(?!File ")(\S.*))?/gm;
const GO = /^(\S.*?)(?:\([^()]*\))?\n\t(.+\.go:\d+)/gm;
const JAVASCRIPT = /^ +at (?:async )?(?:(.+) \()?(.+:\d+):\d+\)?$/gm;

/** Lists a trace's frames, from where the error was raised outwards. */
function framesOf(trace: string): Frame[] {
  const python = [...trace.matchAll(PYTHON)].map(([, file, line, name, code = ""]) => ({
    name: name!,
    place: `${file}:${line}`,
    code,
  }));
  const others = [...trace.matchAll(GO), ...trace.matchAll(JAVASCRIPT)].map(([, name = "", place]) => ({
    name,
    place: place!,
    code: "",
  }));
  return python.length ? python.reverse() : others;
}

const INSTALLED = /[/\\](site-packages|dist-packages|node_modules|pkg[/\\]mod)[/\\]/;
const RUNTIME_FILE = /^<frozen|^node:|[/\\]lib[/\\](python3[\d.]*[/\\])(?!site-packages|dist-packages)/;
const FRAMEWORK_FILE = /[/\\](stepmesh[/\\](_|langgraph|dist)|(site|dist)-packages[/\\](lang|deepagents|pydantic))/;
const GO_FRAMEWORK =
  /^(created by |panic$|runtime[./]|sync\.|github.com\/stepmesh\/stepmesh\/(?!examples|internal\/cli))/;

/** The frames of the program's own code, innermost first. */
function ownFrames(trace: string): Frame[] {
  const outsideFrameworks = framesOf(trace).filter(
    ({ name, place }) => !RUNTIME_FILE.test(place) && !FRAMEWORK_FILE.test(place) && !GO_FRAMEWORK.test(name),
  );
  const uninstalled = outsideFrameworks.filter(({ place }) => !INSTALLED.test(place));
  // A program may itself have been installed as a package.
  return uninstalled.length ? uninstalled : outsideFrameworks;
}

const PYTHON_CHAIN = /\n\n(?:The above exception was the direct cause of|During handling of the above) .*:\n\n/;

/** One exception of a chain. */
export interface Raised {
  /** The trace's last line, which in Python has the type and the text. */
  summary: string;
  frames: Frame[];
}

/** Gives the error that a trace ends with, and then each that had led to it. */
export const chainOf = (trace: string): Raised[] =>
  trace
    .split(PYTHON_CHAIN)
    .reverse()
    .map((part) => ({ summary: part.trimEnd().split("\n").at(-1)!, frames: ownFrames(part) }));
