"""Tokens and passwords are masked before they reach the spool, and ordinary text stays."""

import random
import re
import shlex
import struct
import subprocess

import h5py
from harness import TOP, compiled

# What is between « and » must become ***, and all else must stay.
COMMANDS = """
    app.py --token=«abc» --api-key «abc» postgres://«me:abc»@db/x --steps 7
    app --password '«two words»' --db_password='«a b&c;d»' -token «abc» --key «abc» --secret «123»
    app --hf_token «abc» --wandb-key «abc» --accessToken=«abc» --APIKey «abc» --pass «abc» -v
    env PGPASSWORD=«abc» AWS_SECRET_ACCESS_KEY=«a/b+c» OPENAI_API_KEY_2=«abc» SECRET_KEY_BASE=«abc» app
    app model.hub.token=«abc» +db.password=«abc» ++logger.api_key=«abc» lr=0.1 --set=a.token=«abc»
    app --config '{"user": "me", "apiKey": "«a\\"b»", "pwd":"«abc»", "steps": 7}'
    app 'db={user:me,password:«abc»,port:5}' '--api-keys=«[abc,def]»' --auth «me:abc»
    curl -H 'Authorization: «Bearer abc»' -H 'X-Api-Key: «abc»' '--header=Cookie: «a=b; c=d»' -u me:«abc»
    app 'https://host/x?a=1&X-Amz-Signature=«abc»&sig=«a%2Fb»&access_token=«abc»&page=2'
    app 'Server=db;Uid=me;Pwd=«a b c»;Port=5' 'host=db password=«abc» dbname=x' me:«abc»@db:5/x
    app redis://«:abc»@db https://«abc»@host/r.git mysql://«me:a/b@c»@db/x https://host:80/a@b
    sh -c 'env TOKEN=«abc» app --password «abc» --secret "«a b»" --steps 7'
    python3 -u -X dev -c 'log(password="«abc»"); sorted(x, key=len); token = next(it)' --token «abc»
    app «hf_abcdefghijKLMNOPQRSTuvwxyz» «ghp_abcdefgh12» «AKIAIOSFODNN7EXAMPLE» x=«sk-proj-abcdefgh»
    app --max-tokens 512 --tokenizer gpt2 --sort-key name --num-keys 5 --token-file /a/b --keys a,b
    app pad_token_id=0 --eos-token '</s>' --key-dim 64 --max_new_tokens=20 --monkey see --keyword x
    app --use-auth-token --steps 7 --no-password run.py --auth=true --pass 2 --sig 0.5 --token= x
    app --secret-name db --passes 3 --author me --bypass x hf_hub_download_with_retry sk-learn PWD=/a
    app http://host:8080/a git@host:a/b.git tcp://[::1]:80 s3://bucket/key/x 'sorted(key=len)'
"""
TEXTS = """
    /data/cache?X-Amz-Signature=«abc»
    /data/token=«abc»/part-1
    /data/key=1/tokens/password.txt
    /work/https:/«me:abc»@host/file
    /data/x%3Ftoken%3D«abc»
    fetch with Bearer «abc» again
    connect postgres://«me:cut-before-its-en»
    {"password": "«cut-before-its-en»
    Optimizer.step#Adam.step
"""
SOURCES = r'''
    log_in(user, password="«abc»", retries=3); print("done")
    connect(host="db", passwd='«a\'b»', api_key=b"«abc»", port=5)
    self.token = "«abc»"  # password: «abc»
    API_KEY: Optional[str] = "«abc»"
    def f(name: str = "me", secret: str = "«abc»", mode="r"): pass
    headers = {"Authorization": f"«Bearer abc{x}»", "Accept": "json", 'token': "«abc»" + "«def»"}
    os.environ["HF_TOKEN"] = "«abc»"; os.environ["HOME"] = "/home"
    os.environ.setdefault("WANDB_API_KEY", "«abc»")
    password = os.environ.get("DB", "«abc»") or "«abc»"
    parser.add_argument("--token", "-t", default="«abc»", help="for the hub")
    run(["app", "--password", "«abc»", "--steps", "7"])
    os.system("app --token «abc» --steps 7")
    get("https://«me:abc»@host/x?token=«abc»&page=2", auth=("«bob»", "«abc»"), timeout=3)
    login("«abc»"); user.set_password("«abc»"); key = bytes.fromhex("«abc»"); f(password=«123456»)
    if password == "«abc»": print("welcome")
    Client("«hf_abcdefghijKLMNOPQRSTuvwxyz»")
    body = "{\"token\": \"«abc»\", \"steps\": 7}"
    token = (¶    "«abc»"¶    "«def»"¶)¶name = "me"
    connect(¶    password=¶        "«abc»",¶    host="db",¶)
    SECRET = """«abc»¶«def»"""¶name = "me"
    pem = """-----BEGIN PRIVATE KEY-----¶«abc»¶-----END PRIVATE KEY-----¶more"""
    rows = sorted(rows, key=len); rows.sort(key=lambda r: f(r, "name")); max(d, key=itemgetter("a"))
    token = next(it); key = f"{a}_{b}"; password = input("Password: "); token = os.environ["HF_TOKEN"]
    generate(pad_token_id=0, eos_token="</s>", max_tokens=512, tokenizer="gpt2", token=None)
    table[key] = "value"; columns = ["token", "label"]; key = jax.random.key(0)
    if token: name = "me"
    if key == "name": url = f"https://host:{port}/x?token={token}"
'''


def mask(inputs):
    sources = (TOP / f"common/{name}.c" for name in ("secrets", "secret_text", "secret_names"))
    program = compiled(
        "mask_secrets.c", f"-I{TOP}", "-fsanitize=address,undefined", *sources, compiler="cc"
    )
    stdin = b"".join(
        struct.pack("16sN", kind.encode(), len(text.encode())) + text.encode()
        for kind, text in inputs
    )
    done = subprocess.run([program], input=stdin, capture_output=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode().split("\0")[:-1]


def examples():
    for line in COMMANDS.strip().splitlines():
        yield "command", "".join(f"{word}\0" for word in shlex.split(line))
    for kind, lines in (("text", TEXTS), ("source", SOURCES)):
        for line in lines.strip().splitlines():
            yield kind, line.strip().replace("¶", "\n")


def test_secrets_are_masked_and_all_else_stays():
    masked = mask((kind, re.sub("[«»]", "", text)) for kind, text in examples())
    expected = [re.sub("«.*?»", "***", text).replace("\0", " ").strip() for _, text in examples()]
    assert [pair for pair in zip(masked, expected, strict=True) if pair[0] != pair[1]] == []


def test_scrambled_text_is_never_overrun_and_keeps_its_lines():
    chance = random.Random(1)
    pieces = re.findall(r"\w+|\W", re.sub("[«»]", "", "\n".join(text for _, text in examples())))
    inputs = []
    for kind in ("command", "text", "source") * 5000:
        starts = (chance.randrange(len(pieces)) for _ in range(4))
        text = "".join("".join(pieces[at : at + chance.randrange(12)]) for at in starts)
        inputs.append((kind, text if kind == "command" else text.replace("\0", " ")))
    for (_, text), masked in zip(inputs, mask(inputs), strict=True):
        assert len(masked) <= len(text) and masked.count("\n") == text.count("\n")


LEAKY = """
    import glob, os, shutil, subprocess, time
    from mpi4py import MPI
    import mpyprof
    world = MPI.COMM_WORLD
    def work(password):
        time.sleep(0.2 * world.rank)
    api_key = (
        "HUSH1"
    )
    work(password="HUSH2"); world.Barrier()
    hush = "HU" + "SH"
    with open(f"cache?X-Amz-Signature={hush}3", "w") as cache:
        cache.write("x" * 10_000)
    with mpyprof.region(f"get https://me:{hush}4@host/x"):
        mpyprof.mark(f"token={hush}5")
    world.Dup().Set_name(f"password={hush}6")
    MPI.File.Open(world, f"shared?sig={hush}7", MPI.MODE_CREATE | MPI.MODE_WRONLY).Close()
    exec(compile(f"secret = '{hush}8'; time.sleep(0.1)", f"https://host/x.py?token={hush}9", "exec"))
    subprocess.run(["true", "--password", f"{hush}10"])
    world.Barrier()
    if world.rank == 0:
        for state in glob.glob(os.environ["TMPDIR"] + "/mpyprof-*/*.state"):
            shutil.copy(state, ".")
    world.Barrier()
"""


def test_no_secret_reaches_the_spool_the_trace_the_report_or_an_export(job):
    words = ["--token=HUSH11", "--api-key", "HUSH12", "postgres://me:HUSH13@db/x", "--steps", "7"]
    # The recorded command is cut within this password.
    words += ["x" * 200, "mysql://me:" + "HUSH" * 100 + "@db"]
    result = job.mpirun(2, job.script(LEAKY), *words)
    job.run("mpyprof-report", "trace.h5", "-o", "report.html")
    for to in ("perfetto", "otf2", "pstats", "speedscope", "folded"):
        job.run("mpyprof-export", "--to", to, "trace.h5", "-o", to)
    with h5py.File(job.trace) as trace:
        command = trace.attrs["command"].decode()
        columns = (column for table in trace.values() for column in table.values())
        texts = b"\n".join(b"\n".join(c[:]) for c in columns if c.dtype.kind == "S").decode()
    assert "--token=*** --api-key *** postgres://***@db/x --steps 7 x" in command
    for masked in (
        'work(password="***"); world.Barrier()',
        "cache?X-Amz-Signature=***",
        "get https://***@host/x",
        "https://host/x.py?token=***",
        "\ntoken=***",
        "\npassword=***",
    ):
        assert masked in texts
    assert "HUSH" not in texts + result.stderr + job.text("--lines", "--waits", "--tree")
    assert r"\u000a    \"***\"\u000a" in (job.folder / "report.html").read_text()
    assert len(list(job.folder.glob("*.state"))) >= 2
    files = [path for path in job.folder.rglob("*") if path.is_file() and path.name != "app.py"]
    assert [path.name for path in files if b"HUSH" in path.read_bytes()] == []
