"""The pages for people. They show the service's answers, and every action also works without the script.

The server renders each page whole. The script fetches the same page again, and changes only the nodes that differ.
Each form carries a key, by which `service/repeats.py` gives a repeated request the first one's answer.
"""
