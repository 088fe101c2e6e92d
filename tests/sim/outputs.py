"""The simulation's commands write no files, and its disk never fills."""


class NoOutputs:
    def parts(self, name):
        return []


class NoOutputRoom:
    def names(self):
        return []

    def set_limit(self, total):
        return False

    async def fit(self, total, marks, forgotten):
        return None
