"""What has changed on disk since a daemon read its config. Each of these calls blocks."""

from dataclasses import dataclass

from quzenixd.config.load import Loaded
from quzenixd.config.unit_variables import UnitVariables
from quzenixd.core.model.keys import bears_on
from quzenixd.text import concerns

_MOST_FILES_NAMED = 10


@dataclass(frozen=True)
class OnDisk:
    loaded: Loaded
    unit: UnitVariables

    def files_differ(self) -> bool:
        return self.loaded.sources.differ_from_disk(self.loaded.config.include)

    def outdated_secrets(self, job: str | None = None) -> list[str]:
        """Returns a sentence for each changed file of secrets.

        With a job, it names only those that can matter to it.
        """
        masker, sentences = self.loaded.config.masker, []
        for file in self.loaded.watched_files:
            places = [place for place in file.places if job is None or bears_on(place, job)]
            if places and file.has_changed():
                sentences.append(masker.text(concerns.changed_file(str(file.path), places)))
            if len(sentences) == _MOST_FILES_NAMED:
                break
        return sentences + [
            concerns.changed_env_file(str(path)) for path in self.unit.outdated_by(self.loaded.variables)
        ]
