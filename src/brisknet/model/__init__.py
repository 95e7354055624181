"""What a trained model is: encoding, networks, decoding, and the file that holds them."""
