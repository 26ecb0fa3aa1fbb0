"""The work as a verifiers taskset, with the cheapest harness that we could write for it."""

import aiohttp
import verifiers.v1 as vf
import work

__all__ = ["InProcess", "LocalEnv", "Sentences"]


class SentenceTask(vf.Task[vf.TaskData]):
    @vf.reward(weight=1.0)
    async def length(self, trace: vf.Trace) -> float:
        return work.reward(self.data.idx, trace.last_reply)


class Sentences(vf.Taskset[SentenceTask, vf.TasksetConfig]):
    def load(self) -> list[SentenceTask]:
        return [SentenceTask(vf.TaskData(prompt=p), self.config.task) for p in work.PROMPTS]


class InProcess(vf.Harness[vf.HarnessConfig]):
    """One call on a shared connection pool, where the built-in harnesses start a program."""

    NEEDS_CONTAINER = False
    EXECUTES_CODE = False
    http: aiohttp.ClientSession | None = None

    async def launch(
        self,
        ctx: vf.ModelContext,
        trace: vf.Trace,
        runtime: vf.Runtime,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: vf.TaskData,
    ) -> vf.ProgramResult:
        http = InProcess.http = InProcess.http or aiohttp.ClientSession(raise_for_status=True)
        request = {"model": ctx.model, "messages": [{"role": "user", "content": data.prompt}]}
        headers = {"Authorization": f"Bearer {secret}"}
        async with http.post(f"{endpoint}/chat/completions", json=request, headers=headers) as r:
            await r.read()
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")


class LocalEnvConfig(vf.SingleAgentEnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())


class LocalEnv(vf.Env[LocalEnvConfig]):
    """The default runtime is a hosted sandbox."""

    async def run(self, task: vf.Task, agents: vf.Agents) -> None:
        await agents.agent.run(task)
