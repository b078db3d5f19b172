"""The writer in pools and forks, and when its process ends."""

import signal
import subprocess
import time

import pytest

from rp_dag_client import LogWriter
from rp_dag_client._writer.staging import JOURNAL
from tests.client.writer.programs import running, script, statuses
from tests.support.servers import free_port, wait_for


@pytest.mark.slow
def test_a_pool_loses_no_run_whether_terminated_or_joined(program, sql):
    source = """
        def start():
            global log
            log = log or LogWriter()

        def job(workflow):
            with log.run(workflow) as run, run.node("n"):
                pass

        log = {at_import}
        if __name__ == "__main__":
            for method in ("fork", "forkserver", "spawn"):
                context = multiprocessing.get_context(method)
                with context.Pool(2, start) as pool:
                    pool.map(job, [f"{{method}} terminated {at_import}"] * 20)
                pool = context.Pool(1, start)
                pool.map(job, [f"{{method}} joined {at_import}"] * 20)
                pool.close()
                pool.join()
    """
    for at_import in ("LogWriter()", "None"):
        program(source.format(at_import=at_import))
    done = dict(sql("SELECT workflow, count(*) FROM runs WHERE status = 'done' GROUP BY 1"))
    assert list(done.values()) == [20] * 12, done


@pytest.mark.parametrize("during", ["if True", "with log._backlog._lock"], ids=["idle", "a put"])
def test_sigterm_flushes_and_still_kills(api, program, during):
    source = f"""
        log = LogWriter()
        with log.run("w", id="r"):
            pass
        {during}:
            signal.raise_signal(signal.SIGTERM)
    """
    program(source, exit_code=-signal.SIGTERM)
    assert statuses(api) == {"r": "done"}


@pytest.mark.slow
def test_sigterm_waits_one_timeout_for_all_writers(cache_server, cache, tmp_path):
    source = """
        for log in [LogWriter(exit_timeout=1) for _ in range(10)]:
            with log.run("w"):
                pass
        print(flush=True)
        while True:
            time.sleep(0.1)
    """
    command, nowhere = script(tmp_path, source), f"http://127.0.0.1:{free_port()}"
    with running(command, cache_server.url, nowhere, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        time.sleep(0.2)
        process.terminate()
        assert process.wait(6) == -signal.SIGTERM
    assert len(cache.keys("*:exec")) == 10


def test_the_programs_own_handling_of_sigterm_stands(program):
    source = """
        def handler():
            return signal.getsignal(signal.SIGTERM)

        with LogWriter(flush_on_sigterm=False) as log, log.run("w"):
            assert handler() is signal.SIG_DFL
        with LogWriter():
            assert callable(handler())
            if os.fork() == 0:
                os._exit(handler() is not signal.SIG_DFL)
            assert os.wait()[1] == 0
        assert handler() is signal.SIG_DFL

        for own in (signal.SIG_IGN, print):
            signal.signal(signal.SIGTERM, own)
            with LogWriter() as log, log.run("w"):
                assert handler() is own
            assert handler() is own

        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        log = LogWriter()
        before = signal.signal(signal.SIGTERM, lambda *given: (before(*given), sys.exit(7)))
        signal.raise_signal(signal.SIGTERM)
    """
    program(source, exit_code=7)


@pytest.mark.slow
def test_a_writer_made_on_another_thread_handles_sigterm_too(api, program):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        log = ThreadPoolExecutor().submit(LogWriter).result()
        with log.run("w", id="r"):
            pass
        signal.raise_signal(signal.SIGTERM)
    """
    program(source, exit_code=-signal.SIGTERM)
    assert statuses(api) == {"r": "done"}


def test_what_crashed_runtimes_cached_is_committed_by_the_next(api, cache_server, cache, tmp_path):
    source = """
        with LogWriter().run("w", id=f"crashed-{os.getpid()}") as run, run.node("n"):
            time.sleep(60)
    """
    command, nowhere = script(tmp_path, source), f"http://127.0.0.1:{free_port()}"
    with (
        running(command, cache_server.url, nowhere) as first,
        running(command, cache_server.url, nowhere) as second,
    ):
        wait_for(lambda: cache.dbsize() == 5)

    LogWriter(cache_server.url, url=api.url).close()

    assert api.run_ids() == {f"crashed-{process.pid}" for process in (first, second)}
    assert (cache.dbsize(), cache.exists(JOURNAL)) == (0, 0)


def test_it_flushes_at_exit_in_the_parent_and_in_forked_children(api, program):
    source = """
        import multiprocessing, sys
        log = LogWriter()

        def work(name):
            with log.run("w", id=name) as run, run.node("n"):
                pass

        work("parent")
        child = multiprocessing.get_context("fork").Process(target=work, args=["pooled"])
        child.start()
        child.join()
        if os.fork() == 0:
            sys.exit(work("forked"))
        os.wait()
    """
    program(source)
    assert api.run_ids() == {"parent", "pooled", "forked"}


def test_a_forked_childs_first_run_waits_its_turn_and_is_sent_once(program):
    program("""
        import threading
        from rp_dag_client._writer import backlog, sender

        sender._LINGER_SECONDS = 600
        log, asleep, wait = LogWriter(), threading.Event(), backlog.Backlog.wait
        if pid := os.fork():
            raise SystemExit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        backlog.Backlog.wait = lambda *arguments: (asleep.set(), wait(*arguments))
        with log.run("w"):
            asleep.wait()
        assert log.flush(30) and log.counts.committed == 1, log.counts
    """)


def test_its_thread_imports_nothing_that_a_fork_could_leave_half_done(api, program):
    source = """
        import sys, threading
        late = []

        def note(event, arguments):
            if event == "import" and threading.current_thread() is not threading.main_thread():
                late.append(arguments[0])

        sys.addaudithook(note)
        with LogWriter(redact=hide("password")) as log, log.run("w", {"a": 1}, id="r"):
            pass
        assert not late, late
    """
    program(source)
    assert api.run_ids() == {"r"}


@pytest.mark.slow
def test_exit_gives_up_at_its_deadline(cache_server, cache, tmp_path):
    source = "with LogWriter(exit_timeout=0.5).run('w', id='r'): pass"
    command, nowhere = script(tmp_path, source), f"http://127.0.0.1:{free_port()}"
    with running(command, cache_server.url, nowhere) as process:
        assert process.wait(30) == 0
    assert cache.exists("dag:log:r:exec")


def test_a_pool_forked_in_one_run_never_logs_anothers_step_there(api, program):
    errors = program("""
        @step
        def work(owner):
            return owner

        log = LogWriter()
        with log.run("w", id="a") as a:
            pool = multiprocessing.get_context("fork").Pool(1)
            pool.apply(a.wrap(work), ["a"])
            with log.run("w", id="b") as b:  # While a is still open.
                pool.apply(work, ["b"])
                pool.apply(b.wrap(work), ["b"])
        with log.run("w", id="c"):
            pool.apply(work, ["c"])
        pool.close()
        pool.join()
    """)
    results = {run: [row["result"] for row in api.tree(run)["rows"]] for run in "abc"}
    assert (results, errors.count("found no run")) == ({"a": ["a"], "b": [], "c": []}, 1)
