import time

from affect.workflows.jobs.local import in_workers


def test_a_job_is_sent_as_it_was_before_the_caller_went_on(tmp_path):
    shared = {}

    class Job:
        def __getstate__(self):
            # Lets the caller go first, if it is in another thread.
            time.sleep(0.2)
            return {"cached": list(shared)}

        def run(self, threads):
            with (tmp_path / "seen").open("a") as seen:
                print(self.cached, file=seen)

    for _, error in in_workers([Job(), Job()], 1, [{}]):
        assert error is None
        shared["target"] = 1
    assert (tmp_path / "seen").read_text().split() == ["[]", "[]"]
