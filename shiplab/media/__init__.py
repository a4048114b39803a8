"""Images, masks and video in and out; atomic files; the haze law; the batch executor."""
