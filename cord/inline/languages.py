"""What each language's functions do. The keys are verbs of computing.py, files.py, network.py and processes.py.

`a.{b,c}` is `a.b` and `a.c`. A method goes by the kind of its receiver: text, list, table, file, socket or
connection. A path is text, and so is a file that is open for reading.
"""

import functools
import re
from collections.abc import Iterator

_HTTP = "get,head,options,post,put,patch,delete,request"

_EVERY = {
    "same": "text.{read,decode,encode,toString,to_s,text,as_posix,resolve,absolute} list.{sort,reverse} str String",
    "strip": "text.{strip,rstrip,trim,chomp}",
    "split": "text.split",
    "join": "text.join list.join",
    "lookup": "table.{get,fetch}",
    "append-item": "list.{append,push}",
    "extend": "list.extend",
    "each": "list.{forEach,map,each} text.{then,forEach,map,each}",
    "filter": "list.{filter,select,reject}",
    "variable": "environment.{get,fetch} getenv",
    "environment": "environment.{items,copy,values,toObject,to_h,inspect}",
    "put": "file.{write,writelines,puts,print,end}",
    "print": "print",
    "connect": "socket.{connect,connect_ex}",
    "send": "socket.{send,sendall,sendto,write,end,puts} connection.{write,end,send}",
    "receive": "socket.{recv,makefile,gets,read} connection.getresponse",
    "evaluate": "eval",
}

_PYTHON = {
    "import": "__import__ importlib.import_module",
    "attribute": "getattr",
    "mock": "{unittest.mock,mock}.patch",
    "first": "list sorted set tuple reversed dict bytes compile os.fspath os.path.{abspath,realpath,normpath}",
    "carry": "repr json.{dumps,load,loads} base64.{b64encode,urlsafe_b64encode} urllib.parse.{quote,urlencode}",
    "base64": "base64.{b64decode,urlsafe_b64decode,decodebytes}",
    "hex": "bytes.fromhex binascii.unhexlify",
    "format": "text.format",
    "replace": "text.replace",
    "pairs": "table.items",
    "words": "shlex.split",
    "quote": "shlex.quote",
    "path": "os.path.join pathlib.{Path,PosixPath,PurePath} text.joinpath",
    "parent": "os.path.dirname",
    "expand": "os.path.{expanduser,expandvars} text.expanduser",
    "home": "pathlib.Path.home",
    "cwd": "os.getcwd pathlib.Path.cwd",
    "temp": "tempfile.gettempdir",
    "scratch": "tempfile.{mkdtemp,mktemp,TemporaryDirectory}",
    "glob": "glob.{glob,iglob} text.{glob,rglob}",
    "names": "os.listdir",
    "children": "os.scandir text.iterdir",
    "walk": "os.walk text.walk",
    "variable": "os.getenv",
    "dotenv": "dotenv.dotenv_values",
    "print": "pprint.{pprint,pp} sys.{stdout,stderr}.write sys.exit",
    "call-back": "map atexit.register threading.Thread multiprocessing.Process",
    "cd": "os.chdir",
    "open": "open {io,codecs,gzip}.open text.open",
    "read": "text.{read_text,read_bytes}",
    "write": "text.{write_text,write_bytes} os.truncate",
    "create": "os.{mkdir,makedirs} text.{mkdir,touch,symlink_to}",
    "delete": "os.{remove,unlink} text.unlink",
    "sweep": "shutil.rmtree",
    "move": "os.{rename,renames,replace} shutil.move text.rename",
    "copy": "shutil.{copy,copy2,copyfile,copytree}",
    "link": "os.{symlink,link}",
    "mode": "os.{chmod,chown} shutil.chown text.chmod",
    "shell": "os.{system,popen} subprocess.{getoutput,getstatusoutput} asyncio.create_subprocess_shell pexpect.run",
    "spawn": "subprocess.{run,call,check_call,check_output,Popen} pty.spawn",
    "command": "asyncio.create_subprocess_exec",
    "exec": "os.{execl,execlp,execv,execvp,execve,execvpe,posix_spawn,posix_spawnp}",
    "redirect": "os.dup2",
    "evaluate": "exec",
    "http": f"{{requests,httpx,aiohttp,urllib3}}.{{{_HTTP}}} {{urllib.request,urllib2,urllib}}.urlopen",
    "session": "requests.{Session,session} httpx.{Client,AsyncClient} aiohttp.ClientSession urllib3.PoolManager",
    "prepare": "{urllib.request,urllib2}.Request",
    "download": "{urllib.request,urllib}.urlretrieve",
    "connection": "http.client.{HTTPConnection,HTTPSConnection}",
    "ask": "connection.request",
    "socket": "socket.{socket,create_connection}",
}

_JAVASCRIPT = {
    "import": "require import",
    "first": "Promise.all util.promisify Array.from URL",
    "carry": "JSON.{stringify,parse} btoa encodeURIComponent URLSearchParams Object.{entries,values}",
    "base64": "atob",
    "buffer": "Buffer.from",
    "concatenate": "path.join",
    "path": "path.resolve",
    "parent": "path.dirname",
    "home": "os.homedir",
    "cwd": "{process,Deno}.cwd",
    "temp": "os.tmpdir",
    "scratch": "fs.mkdtemp Deno.makeTempDir",
    "glob": "{fs,glob}.glob glob.sync",
    "names": "fs.readdir",
    "dotenv": "dotenv.config",
    "print": "console.{log,error,info,warn,dir,table} process.{stdout,stderr}.write",
    "call-back": "setTimeout setInterval setImmediate Promise",
    "cd": "{process,Deno}.chdir",
    "open": "fs.open",
    "stream": "fs.createWriteStream",
    "read": "fs.{readFile,createReadStream,readJson} Deno.{readTextFile,readFile} Bun.file",
    "write": "fs.{writeFile,outputFile,writeJson,truncate} Deno.{writeTextFile,writeFile,truncate} Bun.write",
    "append": "fs.appendFile",
    "create": "fs.{mkdir,ensureDir} Deno.mkdir",
    "delete": "fs.unlink",
    "remove": "fs.{rm,rmdir} Deno.remove",
    "sweep": "fs.{remove,emptyDir} rimraf rimraf.{sync,rimraf}",
    "move": "fs.{rename,move} Deno.rename",
    "copy": "fs.{copyFile,cp,copy} Deno.copyFile",
    "link": "fs.{symlink,link} Deno.symlink",
    "mode": "{fs,Deno}.{chmod,chown}",
    "shell": "{child_process,shelljs}.exec {Bun,bun,zx}.$ $",
    "spawn": "child_process.{spawn,execFile} execa execa.execa Bun.spawn Deno.{Command,run}",
    "evaluate": "Function vm.{runInThisContext,runInNewContext}",
    "http": f"fetch node-fetch axios got {{axios,got}}.{{{_HTTP}}} {{http,https}}.{{get,request}}",
    "socket": "net.{Socket,connect,createConnection} tls.connect Deno.connect",
}

_PERL = {
    "print": "say printf",
    "base64": "decode_base64 MIME.Base64.decode_base64",
    "glob": "glob",
    "cd": "chdir",
    "perl-open": "open",
    "create": "mkdir make_path",
    "delete-all": "unlink",
    "sweep-all": "{,File.Path.}{rmtree,remove_tree}",
    "move": "rename move",
    "copy": "copy",
    "command": "system exec `",
    "http": "get getprint LWP.Simple.get",
    "socket": "socket IO.Socket.INET IO.Socket.INET.new",
}

_RUBY = {
    "print": "puts p pp",
    "base64": "Base64.decode64",
    "first": "URI URI.parse",
    "concatenate": "File.join",
    "path": "Pathname Pathname.new",
    "expand": "File.expand_path",
    "home": "Dir.home",
    "cwd": "Dir.pwd",
    "glob": "Dir.glob",
    "cd": "Dir.chdir",
    "open": "open File.{open,new}",
    "read": "{File,IO}.{read,readlines,binread,foreach}",
    "write": "{File,IO}.{write,binwrite}",
    "create": "FileUtils.{mkdir_p,touch} Dir.mkdir",
    "delete-all": "File.{delete,unlink} FileUtils.{rm,rm_f}",
    "sweep-all": "FileUtils.{rm_rf,rm_r,rmtree,remove_dir,remove_entry,remove_entry_secure} text.rmtree",
    "move": "File.rename FileUtils.{mv,move}",
    "copy": "FileUtils.{cp,cp_r}",
    "command": "{,Kernel.}{system,exec,spawn} IO.popen Open3.{capture2,capture3,popen3} `",
    "http": "Net.HTTP.{get,post} URI.open",
    "socket": "TCPSocket.{new,open}",
}

_PHP = {
    "print": "echo print_r var_dump",
    "base64": "base64_decode",
    "glob": "glob",
    "cwd": "getcwd",
    "temp": "sys_get_temp_dir",
    "call-back": "array_map",
    "cd": "chdir",
    "open": "fopen",
    "read": "file_get_contents readfile file parse_ini_file",
    "write": "file_put_contents",
    "create": "mkdir touch",
    "delete": "unlink",
    "move": "rename",
    "copy": "copy",
    "mode": "chmod chown",
    "shell": "system exec shell_exec passthru popen proc_open `",
    "socket": "fsockopen",
}

_TABLES = {"python": _PYTHON, "javascript": _JAVASCRIPT, "perl": _PERL, "ruby": _RUBY, "php": _PHP}

# Other names for the same thing. An empty one is the global scope.
ALIASES = {
    **dict.fromkeys(("os.environ", "process.env", "Deno.env", "Bun.env", "ENV", "$ENV", "%ENV"), "environment"),
    **dict.fromkeys(("$_ENV", "$_SERVER"), "environment"),
    **dict.fromkeys(("fs.promises", "fs/promises", "fs-extra", "graceful-fs", "fs.default"), "fs"),
    **dict.fromkeys(("builtins", "__builtins__", "globalThis", "global"), ""),
    "posixpath": "os.path",
}
INPUTS = ("sys.stdin", "process.stdin", "STDIN", "$stdin")
# Importing one of these means that no request leaves the process.
FAKE_NETWORKS = ("responses", "requests_mock", "respx", "httpretty", "aioresponses", "vcr", "nock")

# Code is parsed only if it holds the last word of a function with an effect, or one of these modules' names.
_TELLING_MODULES = "subprocess child_process requests httpx aiohttp urllib3 axios got rimraf pexpect shelljs zx Bun bun"
_TELLING_WORDS = "environ getenv env ENV _ENV _SERVER http https qx x"
_EFFECTS = """dotenv open stream perl-open read write append create delete delete-all remove sweep sweep-all move copy
    link mode shell spawn command exec evaluate http download connection socket"""


def _spellings(pattern: str) -> Iterator[str]:
    if choice := re.search(r"\{(.*?)\}", pattern):
        for word in choice[1].split(","):
            yield from _spellings(pattern[: choice.start()] + word + pattern[choice.end() :])
    else:
        yield pattern


@functools.cache
def verbs(language: str) -> dict[str, str]:
    """The verb for each function's name."""
    entries = [*_EVERY.items(), *_TABLES[language].items()]
    return {name: verb for verb, names in entries for pattern in names.split() for name in _spellings(pattern)}


@functools.cache
def _telling(language: str) -> frozenset[str]:
    modules, effects = _TELLING_MODULES.split(), _EFFECTS.split()
    names = [name.split(".") for name, verb in verbs(language).items() if verb in effects]
    last = {name[-1] for name in names if name[0] not in modules}
    other = set(_TELLING_WORDS.split()) - ({"x", "http", "https", "env"} if language == "python" else set())
    return frozenset({*modules, *other, *last, *(f"{word}Sync" for word in last)})


def is_of_interest(code: str, language: str) -> bool:
    return (language != "python" and "`" in code) or not _telling(language).isdisjoint(re.findall(r"\w+", code))
