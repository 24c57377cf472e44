// Written by `sentinel hook install opencode`. Remove it with `sentinel hook uninstall opencode`.
import { execFile } from "node:child_process"
import { connect } from "node:net"
import { homedir } from "node:os"

const PROGRAMS = __PROGRAMS__
const SHELL = `${PROGRAMS}/sentinel-sh`
const DEADLINE = 20000
const WIDTHS = { 0xc4: 1, 0xc5: 2, 0xc6: 4, 0xd9: 1, 0xda: 2, 0xdb: 4 }

function sized(tag, size) {
  const head = Buffer.alloc(5, tag)
  head.writeUInt32BE(size, 1)
  return head
}

// The daemon's frame: a length, then a msgpack array of byte strings.
function frame(texts) {
  const fields = texts.map((text) => Buffer.from(text))
  const body = Buffer.concat([sized(0xdd, fields.length), ...fields.flatMap((field) => [sized(0xc6, field.length), field])])
  return Buffer.concat([sized(0, body.length).subarray(1), body])
}

function unframe(data) {
  const texts = []
  for (let at = 5; at < data.length; ) {
    const width = WIDTHS[data[at]] ?? 0
    const size = width ? data.readUIntBE(at + 1, width) : data[at] & 0x1f
    at += 1 + width + size
    texts.push(data.toString("utf8", at - size, at))
  }
  return texts
}

function bySocket(payload) {
  const state = process.env.XDG_STATE_HOME || `${homedir()}/.local/state`
  const socket = connect(`${process.env.SENTINEL_INSIDE || `${state}/sentinel/run`}/control.sock`)
  return new Promise((resolve, reject) => {
    let data = Buffer.alloc(0)
    socket.setTimeout(DEADLINE, () => reject(new Error("Sentinel did not answer in time. Try again.")))
    socket.on("error", () => resolve(byProgram(payload)))
    socket.on("end", () => reject(new Error("Sentinel's daemon went away. Try again.")))
    socket.on("data", (more) => {
      data = Buffer.concat([data, more])
      if (data.length < 4 || data.length < 4 + data.readUInt32BE(0)) return
      const [kind, text] = unframe(data)
      kind === "answer" ? resolve(text) : reject(new Error(text))
    })
    socket.write(frame(["hook", "opencode", `SHELL=${process.env.SHELL}`, payload]))
  }).finally(() => socket.destroy())
}

// The program starts the daemon when it is not running.
function byProgram(payload) {
  return new Promise((resolve, reject) => {
    const hook = execFile(`${PROGRAMS}/sentinel-hook`, ["opencode"], { env: process.env }, (error, out, said) =>
      error ? reject(new Error(said || `Sentinel did not answer: ${error.message}`)) : resolve(out),
    )
    hook.stdin.on("error", () => {}).end(payload)
  })
}

export const Sentinel = async ({ directory }) => {
  process.env.SHELL = SHELL
  const ask = async (input, output, error) =>
    JSON.parse((await bySocket(JSON.stringify({ cwd: directory, input, output, error }))) || "{}")
  return {
    config: async (config) => {
      config.shell = SHELL
    },
    "tool.execute.before": async (input, output) => {
      const { deny } = await ask(input, output)
      if (deny) throw new Error(deny)
    },
    // A tool that fails gets no "after", and its checkpoint would go on collecting other people's edits.
    event: async ({ event }) => {
      const part = event.properties?.part
      if (part?.type !== "tool" || part.state.status !== "error") return
      await ask({ tool: part.tool, sessionID: part.sessionID, callID: part.callID }, {}, true).catch(() => {})
    },
    "tool.execute.after": async (input, output) => {
      const { warn } = await ask(input, output ?? {})
      if (warn) output.output = `${warn}\n\n${output.output ?? ""}`
    },
  }
}
