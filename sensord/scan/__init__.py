"""Ranges wider than the radio: ``tuning`` visits them, ``analysis`` judges what each visit heard,
and ``outputs`` shows the result.
"""
