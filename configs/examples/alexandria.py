def bucket(men):
    return min((63 - men) * (32 - men) // 225, 7)
